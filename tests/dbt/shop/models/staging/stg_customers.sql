select id, name, region, changed from {{ source('raw', 'people') }}
