"""Change capture: tables that read only the rows which their source's log names."""
