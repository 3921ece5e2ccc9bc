# yaml-language-server: $schema=etl.schema.json
name: shop
timezone: Europe/Berlin

approve_in_ui: true  # The UI has no login: whoever reaches it may approve and roll back.

connections:
  # To use a server: WAREHOUSE_URL=postgresql://user:password@host/database, here or in .env
  warehouse: ${WAREHOUSE_URL:-sqlite:///warehouse.db}

tables:
  customers:
    description: One row for each customer account.
    group: sales
    source:
      csv: data/customers.csv
    columns:
      customer_id: integer
      company: text not null
      country: varchar(2) not null
      postcode: text
      joined_on: date
    key: [customer_id]
    checks:
      countries: {allowed: country, values: [AT, CH, DE, NL]}
      postcodes: {pattern: postcode, regex: '\d{4,5}( [A-Z]{2})?', level: warn}

  products:
    description: The price list, which purchasing keeps in a workbook.
    group: sales
    source:
      excel: data/products.xlsx
    columns:
      sku: varchar(12)
      name: text not null
      category: text not null
      list_price: decimal(8,2) not null
    key: [sku]
    checks:
      priced: {range: list_price, min: 0.01}

  orders:
    description: One row for each order.
    group: sales
    source:
      csv: data/orders.csv
    columns:
      order_id: bigint
      customer_id: integer not null
      sku: varchar(12) not null
      quantity: smallint not null
      amount: decimal(12,2) not null
      status: text not null
      ordered_on: {type: date not null, from: Order Date, format: "%m/%d/%Y"}
      shipped_on: date
    key: [order_id]
    indexes: [[customer_id]]
    checks:
      amounts: {range: amount, min: 0, max: 10000, message: Ask sales whether this is a refund.}
      statuses: {allowed: status, values: [open, shipped, cancelled]}
      steady: {max_shrink: 20%}
      known_customer: {references: customers.customer_id, column: customer_id}
      shipped_later: {expect: shipped_on >= ordered_on}

  revenue:
    description: Revenue by country and product category.
    group: reports
    source:
      sql: sql/revenue.sql
    columns:
      country: varchar(2)
      category: varchar(40)
      orders: integer not null
      amount: {type: "decimal(14,2) not null", round: true}
    key: [country, category]
    checks:
      nothing_lost:
        value: select sum(amount) from @staged
        equals: select sum(amount) from orders where status <> 'cancelled'
        tolerance: 0.005

# Readers never see new orders beside old customers.
together:
  - [customers, orders]

tasks:
  log_revenue:
    description: Keeps each run's total.
    group: reports
    sql:
      - create table if not exists revenue_log (run_date date, amount decimal(14,2))
      - delete from revenue_log where run_date = :run_date
      - insert into revenue_log select :run_date, sum(amount) from revenue
    destructive: true
    retry_safe: true

  revenue_workbook:
    description: The workbook for finance.
    group: reports
    export: {table: revenue, to: out/revenue.xlsx}

jobs:
  nightly: {schedule: "30 2 * * *", due: "06:00"}

retention: {runs: 90d}  # Without it, runs and their logs are kept for good.

# alerts: ["${SLACK_URL}"]
