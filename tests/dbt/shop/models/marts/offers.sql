select id, id as product from {{ ref('catalog') }}
