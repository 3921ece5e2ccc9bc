name: shop
profile: shop
config-version: 2
packages-install-path: packages
vars:
  tax: 2
on-run-start:
  - create table if not exists {{ target.schema }}.audit (event text)
  - insert into {{ target.schema }}.audit values ('start')
on-run-end:
  - "{{ note_results(results) }}"
models:
  shop:
    +materialized: table
    staging:
      +materialized: view
      +schema: staging
    marts:
      +tags: [nightly]
seeds:
  shop:
    products:
      +column_types: {code: varchar(5)}
    regions:
      +delimiter: ";"
      +quote_columns: true
      +post-hook: update {{ this }} set "Region Name" = upper("Region Name")
