sources:
  - name: raw
    tables:
      - name: orders
        columns:
          - {name: id, data_tests: [not_null]}
      - {name: people, identifier: People}
      - {name: things}
      - {name: more_things}
      - {name: visits, config: {event_time: seen}}

exposures:
  - {name: dashboard, type: dashboard, owner: {name: Ann}, depends_on: ["ref('orders')"]}

groups:
  - {name: finance, owner: {email: books@example.com}}

models:
  - name: priced
    columns:
      - name: amount
        data_tests:
          - not_null: {config: {severity: warn}}
  - name: orders
    description: One row for each order.
    config: {group: finance}
    data_tests:
      - toolbox.has_columns: {arguments: {names: [id, customer, product, day, amount]}}
      - toolbox.is_listed: {arguments: {place: "{{ target.schema }}.orders", kind: table, n: 5}}
      - toolbox.as_many_rows:
          name: all_orders_are_there
          arguments: {other: "ref('stg_orders')"}
          config: {error_if: "> 5", warn_if: "> 0"}
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - name: customer
        data_tests:
          - not_null: {config: {where: "day > '2026-03-01'", severity: warn, store_failures: true}}
      - name: product
        data_tests:
          - relationships: {arguments: {to: "ref('products')", field: id}}
          - accepted_values: {arguments: {values: [1, 2], quote: false}, config: {severity: warn}}
  - name: order_log
    columns:
      - name: id
        data_tests:
          - unique: {config: {error_if: "> 10"}}
  - name: sales_by_day
    columns:
      - name: day
        data_tests:
          - unique: {config: {severity: warn, limit: 1}}
  - name: stg_customers
    data_tests:
      - toolbox.is_listed: {arguments: {place: staging.stg_customers, kind: view, n: 4}}
    columns:
      - {name: id, data_tests: [unique]}
  - name: report
    description: It's what the board reads.
    columns:
      - {name: Order Id, quote: true, description: The order's number., data_tests: [unique]}
  - name: catalog
    latest_version: 2
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: integer, constraints: [{type: primary_key}], data_tests: [unique]}
    versions:
      - v: 1
        columns: [{include: all}, {name: name, data_type: text, constraints: [{type: not_null}]}]
      - v: 2
        columns:
          - include: all
          - {name: price, data_type: float8, constraints: [{type: check, expression: price > 0}]}
  - name: offers
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: integer}
      - name: product
        data_type: integer
        constraints: [{type: foreign_key, to: "ref('catalog')", to_columns: [id]}]

unit_tests:
  - name: pairs_are_counted
    model: pairs
    overrides: {macros: {is_incremental: false}}
    given:
      - input: ref('stg_orders')
        rows: [{customer: 1, product: 2}, {customer: 1, product: 2}]
    expect:
      rows: [{customer: 1, n: 2}]
