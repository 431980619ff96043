PRAGMA page_size=4096;
BEGIN TRANSACTION;
DROP TABLE IF EXISTS exchanges;
CREATE TABLE exchanges (
            id integer primary key, session text not null references sessions, time text not null,
            question text not null, prompt text not null, reply text not null, answer text not null, focus text not null
        , images blob not null default x'90', private integer not null default 0, steps text not null default '[]', complete integer not null default 1, work text not null default '{}');
INSERT INTO exchanges VALUES(1,'77305c64','2026-12-31T09:45:17.313+00:00','Hello from Tromsø','Hello from Tromsø','Hello to you.','Hello to you.','[]',X'90',0,'[]',1,'{}');
CREATE INDEX exchanges_by_session on exchanges (session);
DROP TABLE IF EXISTS migrations;
CREATE TABLE migrations (number integer primary key, name text not null);
INSERT INTO migrations VALUES(1,'sessions and exchanges');
INSERT INTO migrations VALUES(2,'images and privacy of exchanges');
INSERT INTO migrations VALUES(3,'steps of exchanges');
INSERT INTO migrations VALUES(4,'work of exchanges');
DROP TABLE IF EXISTS sessions;
CREATE TABLE sessions (
            id text primary key, workspace text not null, updated text not null, first_kept integer not null default 0
        );
INSERT INTO sessions VALUES('77305c64','/WORKSPACE','2026-12-31T09:45:17.313+00:00',0);
CREATE INDEX sessions_by_workspace on sessions (workspace, updated);
pragma user_version=4;
COMMIT TRANSACTION;
