-- The end of the migration from schema 1, once the new tables are there and have the messages.

INSERT INTO agentflow_summaries
    (number, id, graph, status, since, created_at, wake_at, due_at, awaits)
SELECT number, id, graph, status, since, since, wake_at,
    CASE WHEN awaits_signal AND EXISTS (SELECT FROM agentflow_inbox WHERE thread = t.id)
        THEN -9223372036854775808 ELSE wake_at END,
    CASE WHEN awaits_signal THEN '{0}' ELSE '{}' END::bigint[]
FROM agentflow_threads t;

INSERT INTO agentflow_index
SELECT number, decode('fe', 'hex'), decode('fe', 'hex'), graph, status, id, since, since
FROM agentflow_threads WHERE status IS NOT NULL;

SELECT setval(pg_get_serial_sequence('agentflow_summaries', 'number'), max(number))
FROM agentflow_summaries;
SELECT setval(pg_get_serial_sequence('agentflow_messages', 'number'), max(number))
FROM agentflow_messages;

-- The new tables get the owner and the grants that the old ones have.
DO $$
DECLARE
    _tables text[] := '{agentflow_summaries, agentflow_index, agentflow_messages, agentflow_attachments}';
    _table text;
    _old pg_class;
    _grant record;
BEGIN
    SELECT * INTO _old FROM pg_class WHERE oid = 'agentflow_threads'::regclass;
    FOREACH _table IN ARRAY _tables LOOP
        EXECUTE format('ALTER TABLE %I OWNER TO %s', _table, _old.relowner::regrole);
        FOR _grant IN SELECT * FROM aclexplode(_old.relacl) LOOP
            EXECUTE format('GRANT %s ON %I TO %s', _grant.privilege_type, _table,
                CASE _grant.grantee WHEN 0 THEN 'PUBLIC' ELSE _grant.grantee::regrole::text END);
        END LOOP;
    END LOOP;
END $$;

DROP TABLE agentflow_threads, agentflow_inbox;

-- Every write of schema 1 goes through one of these or to those tables, but for renewing a claim
-- and giving it up. So a runner keeps its claim until its next write fails, and then lets it go.
CREATE OR REPLACE FUNCTION agentflow_fence(_id bytea, _ticket text) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the storage has been migrated to schema version 2; upgrade agentflow';
END $$;

CREATE OR REPLACE FUNCTION agentflow_acquire(_id bytea, _ticket text, _lease bigint, _displace text)
RETURNS text LANGUAGE sql AS $$ SELECT agentflow_fence(_id, _ticket)::text $$;

UPDATE agentflow_schema SET version = 2;
