"""PostgreSQL: binary COPY FREEZE, and a rename that carries everything over."""
