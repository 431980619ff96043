PRAGMA page_size=4096;
BEGIN TRANSACTION;
DROP TABLE IF EXISTS exchanges;
CREATE TABLE exchanges (
            id integer primary key, session text not null references sessions, time text not null,
            question text not null, prompt text not null, reply text not null, answer text not null, focus text not null
        , images blob not null default x'90', private integer not null default 0, steps text not null default '[]', complete integer not null default 1, work text not null default '{}', trace text not null default '{}', ending text not null default '');
INSERT INTO exchanges VALUES(1,'ea94f6f6','2027-01-01T01:51:45.131+00:00','Hello from Tromsø','At the top of the workspace: a.py
Its most used files and symbols:
Hearth parsed no function or type here. The files include a.py.
Hello from Tromsø','Hello to you.','Hello to you.','[]',X'90',0,'["read_file a.py: ok"]',1,'{}','{"messages":[{"role":"assistant","content":"","tool_calls":[{"type":"ToolCall","id":"call0","name":"read_file","arguments":{"path":"a.py"},"error":""}]},{"role":"tool","content":"1\tx = 1\n","tool_call_id":"call0"},{"role":"assistant","content":"Hello to you."}],"tools":["delegate"],"told":{"map":"1283a04543e9"},"basis":"c419e45e3160"}','');
CREATE INDEX exchanges_by_session on exchanges (session);
DROP TABLE IF EXISTS migrations;
CREATE TABLE migrations (number integer primary key, name text not null);
INSERT INTO migrations VALUES(1,'sessions and exchanges');
INSERT INTO migrations VALUES(2,'images and privacy of exchanges');
INSERT INTO migrations VALUES(3,'steps of exchanges');
INSERT INTO migrations VALUES(4,'work of exchanges');
INSERT INTO migrations VALUES(5,'traces and endings of exchanges');
DROP TABLE IF EXISTS sessions;
CREATE TABLE sessions (
            id text primary key, workspace text not null, updated text not null, first_kept integer not null default 0
        );
INSERT INTO sessions VALUES('ea94f6f6','/WORKSPACE','2027-01-01T01:51:45.131+00:00',0);
CREATE INDEX sessions_by_workspace on sessions (workspace, updated);
pragma user_version=5;
COMMIT TRANSACTION;
