select price, id from {{ ref('products') }}
