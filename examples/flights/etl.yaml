name: flights
timezone: America/New_York

connections:
  warehouse: ${WAREHOUSE_URL:-sqlite:///warehouse.db}

tables:
  airlines:
    group: sources
    source: {csv: data/airlines.csv}
    columns:
      carrier: varchar(2)
      name: text not null
    key: [carrier]

  airports:
    group: sources
    source: {csv: data/airports.csv, nulls: [NA], decimal: "."}
    columns:
      faa: varchar(3)
      name: text not null
      lat: double not null
      lon: double not null
      alt: integer
      tzone: text
    key: [faa]
    checks:
      latitudes: {range: lat, min: -90, max: 90}

  flights:
    description: Every flight that was to leave New York City in 2013.
    group: sources
    source: {csv: data/flights.csv.zip, nulls: [NA]}
    columns:
      year: smallint not null
      month: smallint not null
      day: smallint not null
      carrier: varchar(2) not null
      flight: integer not null
      tailnum: varchar(6)
      origin: varchar(3) not null
      dest: varchar(3) not null
      dep_delay: integer
      arr_delay: integer
      air_time: integer
      distance: integer not null
      time_hour: timestamptz not null
    indexes: [[carrier]]
    checks:
      origins: {allowed: origin, values: [EWR, JFK, LGA]}
      distances: {range: distance, min: 1, max: 5000}
      departed: {not_null: dep_delay, tolerate: 5%}
      steady: {max_shrink: 5%}
      known_carrier: {references: airlines.carrier, column: carrier}
      known_destination:
        references: airports.faa
        column: dest
        level: warn
        message: The list of airports leaves out Puerto Rico and the Virgin Islands.

  departures:
    description: The flights that left, by day and route, loaded a month at a time.
    group: reports
    source: {python: "departures:of_month"}
    reads: [flights]
    columns:
      flown_on: date
      origin: varchar(3)
      dest: varchar(3)
      flights: integer not null
      mean_delay: double
    key: [flown_on, origin, dest]
    period: {column: flown_on, every: month}
    allow_empty: true # Only the months of 2013 have flights.

  punctuality:
    description: How late each airline arrived.
    group: reports
    source: {sql: sql/punctuality.sql}
    checks:
      all_counted: {value: select sum(flights) from @staged, equals: select count(*) from flights}

tasks:
  log_size:
    description: Keeps the number of flights that each run saw.
    group: reports
    sql:
      - create table if not exists flights_log (run_date date, flights integer)
      - insert into flights_log select :run_date, count(*) from flights

  punctuality_csv:
    group: reports
    export: {table: punctuality, to: out/punctuality.csv}
