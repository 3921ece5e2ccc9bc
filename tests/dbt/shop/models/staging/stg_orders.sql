select * from {{ source('raw', 'orders') }} -- it's 100% :raw
