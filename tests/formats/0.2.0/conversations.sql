PRAGMA page_size=4096;
BEGIN TRANSACTION;
DROP TABLE IF EXISTS exchanges;
CREATE TABLE exchanges (
            id integer primary key, session text not null references sessions, time text not null,
            question text not null, prompt text not null, reply text not null, answer text not null, focus text not null
        , images blob not null default x'90', private integer not null default 0, steps text not null default '[]', complete integer not null default 1, work text not null default '{}', trace text not null default '{}', ending text not null default '');
INSERT INTO exchanges VALUES(1,'748c2d12','2026-12-31T19:34:43.319+00:00','Hello from Tromsø','At the top of the workspace: a.py
Hello from Tromsø','Hello to you.','Hello to you.','[]',X'90',0,'["read_file a.py: ok"]',1,'{}','{"messages":[{"role":"assistant","content":"","tool_calls":[{"type":"ToolCall","id":"call0","name":"read_file","arguments":{"path":"a.py"},"error":""}]},{"role":"tool","content":"1\tx = 1\n","tool_call_id":"call0"},{"role":"assistant","content":"Hello to you."}],"tools":["delegate"],"told":{"map":"2a87dfa3139a"},"basis":"9dd0cb846a88"}','');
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
INSERT INTO sessions VALUES('748c2d12','/WORKSPACE','2026-12-31T19:34:43.318+00:00',0);
CREATE INDEX sessions_by_workspace on sessions (workspace, updated);
pragma user_version=5;
COMMIT TRANSACTION;
