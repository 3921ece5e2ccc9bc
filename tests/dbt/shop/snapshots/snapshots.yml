snapshots:
  - name: things_past
    relation: source('raw', 'things')
    config:
      schema: history
      unique_key: [id]
      strategy: check
      check_cols: all
      hard_deletes: new_record
      dbt_valid_to_current: "'9999-12-31'::timestamp"
      snapshot_meta_column_names: {dbt_valid_from: since, dbt_scd_id: version_id}
    columns:
      - name: id
        data_tests:
          - unique: {config: {severity: warn}}
