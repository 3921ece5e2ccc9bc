-- A SQLite warehouse as two runs with ledger format 1 left it. It must never be edited.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _etl_loads (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	table_name VARCHAR(255) NOT NULL, 
	period DATE, 
	run_id VARCHAR(64) NOT NULL, 
	run_date DATE NOT NULL, 
	fingerprint VARCHAR(64) NOT NULL, 
	trial BOOLEAN NOT NULL, 
	state VARCHAR(64) NOT NULL, 
	staging_schema VARCHAR(255), 
	staging_table VARCHAR(255), 
	streamed BOOLEAN, 
	dated BOOLEAN, 
	started_at DATETIME NOT NULL, 
	extracted BIGINT, 
	written BIGINT, 
	rejected BIGINT, 
	verdicts TEXT, 
	accepted TEXT
);
INSERT INTO _etl_loads VALUES(1,'t',NULL,'f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-03-01','3796ca037e2ce55eafffed4e20fae58e0163ea6184f87bdf8ec91c206ab14999',0,'published',NULL,NULL,1,0,'2026-12-25 21:40:00.186552',1,1,0,NULL,'[]');
INSERT INTO _etl_loads VALUES(2,'t',NULL,'7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-03-02','3796ca037e2ce55eafffed4e20fae58e0163ea6184f87bdf8ec91c206ab14999',0,'published',NULL,NULL,1,0,'2026-12-25 21:40:01.807510',3,2,1,NULL,'[]');
CREATE TABLE _etl_publications (
	load_id INTEGER NOT NULL, 
	table_name VARCHAR(255) NOT NULL, 
	period DATE, 
	together_id INTEGER NOT NULL, 
	run_id VARCHAR(64) NOT NULL, 
	run_date DATE, 
	action VARCHAR(64) NOT NULL, 
	method VARCHAR(64) NOT NULL, 
	reason TEXT NOT NULL, 
	published_at DATETIME NOT NULL, 
	row_count BIGINT NOT NULL, 
	accepted TEXT NOT NULL, 
	owned TEXT NOT NULL, 
	previous_schema VARCHAR(255), 
	previous_table VARCHAR(255), 
	PRIMARY KEY (load_id)
);
INSERT INTO _etl_publications VALUES(1,'t',NULL,1,'f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-03-01','publish','rename','the table is new','2026-12-25 21:40:00.359088',1,'[]','{"columns": {"id": "INTEGER", "n": "INTEGER"}, "required": ["id"], "key": ["id"], "indexes": {}}',NULL,NULL);
INSERT INTO _etl_publications VALUES(2,'t',NULL,2,'7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-03-02','publish','rename','a rename loses nothing','2026-12-25 21:40:02.320934',2,'[]','{"columns": {"id": "INTEGER", "n": "INTEGER"}, "required": ["id"], "key": ["id"], "indexes": {}}',NULL,'_etl_2_prev_t');
CREATE TABLE _etl_rejects (
	load_id INTEGER NOT NULL, 
	position BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	line BIGINT NOT NULL, 
	column_name TEXT, 
	reason TEXT NOT NULL, 
	row_text TEXT NOT NULL, 
	PRIMARY KEY (load_id, position)
);
INSERT INTO _etl_rejects VALUES(2,0,'t.csv',4,'n','"x" is not an integer','3,x');
CREATE TABLE _etl_verdicts (
	table_name VARCHAR(255) NOT NULL, 
	check_name VARCHAR(255) NOT NULL, 
	run_date DATE NOT NULL, 
	run_id VARCHAR(64) NOT NULL, 
	checked_at DATETIME NOT NULL, 
	executions INTEGER NOT NULL, 
	passed BOOLEAN NOT NULL, 
	level VARCHAR(64) NOT NULL, 
	value TEXT NOT NULL, 
	failing_rows BIGINT, 
	message TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	PRIMARY KEY (table_name, check_name, run_date)
);
INSERT INTO _etl_verdicts VALUES('t','rejects','2026-03-01','f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-12-25 21:40:00.310768',1,1,'error','0',0,'0 rows were rejected and max_rejects is 1.','[]');
INSERT INTO _etl_verdicts VALUES('t','not_empty','2026-03-01','f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-12-25 21:40:00.310807',1,1,'error','1',NULL,'it has 1 row.','[]');
INSERT INTO _etl_verdicts VALUES('t','key','2026-03-01','f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-12-25 21:40:00.310823',1,1,'error','0',0,'0 of 1 row share their id with another row.','[]');
INSERT INTO _etl_verdicts VALUES('t','small','2026-03-01','f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-12-25 21:40:00.310838',1,1,'warn','0',0,'0 of 1 row have n above 5.','[]');
INSERT INTO _etl_verdicts VALUES('t','rejects','2026-03-02','7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-12-25 21:40:02.255239',1,1,'error','1',1,'1 row was rejected and max_rejects is 1.','[{"source": "t.csv", "line": 4, "column": "n", "reason": "\"x\" is not an integer", "text": "3,x"}]');
INSERT INTO _etl_verdicts VALUES('t','not_empty','2026-03-02','7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-12-25 21:40:02.255291',1,1,'error','2',NULL,'it has 2 rows.','[]');
INSERT INTO _etl_verdicts VALUES('t','key','2026-03-02','7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-12-25 21:40:02.255309',1,1,'error','0',0,'0 of 2 rows share their id with another row.','[]');
INSERT INTO _etl_verdicts VALUES('t','small','2026-03-02','7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-12-25 21:40:02.255328',1,0,'warn','1',1,'1 of 2 rows have n above 5.','[{"id": 2, "n": 9}]');
CREATE TABLE _etl_tasks (
	id INTEGER NOT NULL, 
	task_name VARCHAR(255) NOT NULL, 
	run_id VARCHAR(64) NOT NULL, 
	run_date DATE NOT NULL, 
	state VARCHAR(64) NOT NULL, 
	started_at DATETIME NOT NULL, 
	rows_affected BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO _etl_tasks VALUES(1,'test/note','f1700680-041b-4e7d-bfb3-ee79d7e4e11f','2026-03-01','done','2026-12-25 21:40:00.395374',0);
INSERT INTO _etl_tasks VALUES(2,'test/note','7499ac06-bfd2-4db6-aaff-79e9a5fed1cf','2026-03-02','done','2026-12-25 21:40:02.363653',0);
CREATE TABLE _etl_format (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO _etl_format VALUES(1);
CREATE TABLE IF NOT EXISTS "_etl_2_prev_t" ("id" INTEGER not null, "n" INTEGER, primary key ("id"));
INSERT INTO _etl_2_prev_t VALUES(1,1);
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 VALUES('t',NULL,'2');
CREATE TABLE IF NOT EXISTS "t" ("id" INTEGER not null, "n" INTEGER, primary key ("id"));
INSERT INTO t VALUES(1,2);
INSERT INTO t VALUES(2,9);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('_etl_loads',2);
CREATE INDEX _etl_loads_by_table ON _etl_loads (table_name, id);
CREATE INDEX _etl_publications_by_table ON _etl_publications (table_name, load_id);
CREATE INDEX _etl_tasks_by_name ON _etl_tasks (task_name, id);
COMMIT;
