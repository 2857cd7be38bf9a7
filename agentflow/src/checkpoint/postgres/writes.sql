-- Locks the thread's summary, making a row for it if need be, and gives its number.
--
-- Whoever changes a thread's messages or what it awaits does this first, and then updates the row.
-- So the later of a post and a commit sees the other, or else fails to serialize.
CREATE FUNCTION agentflow_lock(_id bytea) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    _number bigint;
BEGIN
    SELECT number INTO _number FROM agentflow_summaries WHERE id = _id FOR UPDATE;
    IF NOT FOUND THEN
        INSERT INTO agentflow_summaries AS kept (id) VALUES (_id)
        ON CONFLICT (id) DO UPDATE SET attempts = kept.attempts RETURNING number INTO _number;
    END IF;
    RETURN _number;
END $$;

-- When the thread is due: at the lowest time there is, if it has a message that it awaits.
CREATE FUNCTION agentflow_due_at(_id bytea, _awaits bigint[], _wake_at bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    _topic bigint;
BEGIN
    FOREACH _topic IN ARRAY _awaits LOOP
        -- The topic 0 stands for every signal, and those from 1 to 15 are no signals.
        IF EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic = _topic)
            OR _topic = 0 AND (
                EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic >= 16)
                OR EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic < 0)
            )
        THEN
            RETURN -9223372036854775808;
        END IF;
    END LOOP;
    RETURN _wake_at;
END $$;

-- Every thread has a row with the key `\xfe`, and one with an owner has a row with `\xff`.
CREATE FUNCTION agentflow_reindex(_number bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH wanted AS (
        SELECT s.number, label.key, label.value, s.graph, s.status, s.id, s.created_at, s.since
        FROM agentflow_summaries s, unnest(
            s.label_keys || ARRAY[decode('fe', 'hex'), decode('ff', 'hex')],
            s.label_values || ARRAY[decode('fe', 'hex'), s.owner]
        ) AS label (key, value)
        WHERE s.number = _number AND label.value IS NOT NULL
    ), unwanted AS (
        DELETE FROM agentflow_index WHERE number = _number AND key NOT IN (SELECT key FROM wanted)
    )
    INSERT INTO agentflow_index SELECT * FROM wanted
    ON CONFLICT (number, key) DO UPDATE SET (value, graph, status, created_at, since)
        = (excluded.value, excluded.graph, excluded.status, excluded.created_at, excluded.since);
END $$;

-- A map of two arrays, with changes. A null value removes its key.
CREATE FUNCTION agentflow_patch(
    INOUT _keys bytea[], INOUT _values bytea[], _new_keys bytea[], _new_values bytea[]
) LANGUAGE plpgsql AS $$
BEGIN
    SELECT coalesce(array_agg(key), '{}'), coalesce(array_agg(value), '{}') INTO _keys, _values
    FROM (
        SELECT * FROM unnest(_keys, _values) AS kept (key, value) WHERE key <> ALL (_new_keys)
        UNION ALL
        SELECT * FROM unnest(_new_keys, _new_values) AS added (key, value) WHERE value IS NOT NULL
    ) AS merged;
END $$;

CREATE FUNCTION agentflow_apply(
    _id bytea, _label_keys bytea[], _label_values bytea[],
    _metadata_keys bytea[], _metadata_values bytea[],
    _sets_ttl boolean, _ttl bigint, _created_at bigint, _at bigint
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    _number bigint;
BEGIN
    UPDATE agentflow_summaries SET
        (label_keys, label_values) = (
            SELECT * FROM agentflow_patch(label_keys, label_values, _label_keys, _label_values)
        ),
        (metadata_keys, metadata_values) = (
            SELECT *
            FROM agentflow_patch(metadata_keys, metadata_values, _metadata_keys, _metadata_values)
        ),
        ttl = CASE WHEN _sets_ttl THEN _ttl ELSE ttl END,
        created_at = coalesce(_created_at, created_at),
        since = greatest(since, _at)
    WHERE id = _id AND status IS NOT NULL RETURNING number INTO _number;
    RETURN _number;
END $$;

CREATE FUNCTION agentflow_amend(
    _id bytea, _label_keys bytea[], _label_values bytea[],
    _metadata_keys bytea[], _metadata_values bytea[],
    _sets_ttl boolean, _ttl bigint, _created_at bigint, _at bigint
) RETURNS SETOF agentflow_summaries LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_apply(_id, _label_keys, _label_values,
        _metadata_keys, _metadata_values, _sets_ttl, _ttl, _created_at, _at);
BEGIN
    PERFORM agentflow_sync(), agentflow_reindex(_number);
    RETURN QUERY SELECT * FROM agentflow_summaries WHERE number = _number;
END $$;

CREATE FUNCTION agentflow_post(_id bytea, _key text, _message bigint, _topic bigint, _bytes bytea)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_lock(_id);
BEGIN
    PERFORM agentflow_sync();
    INSERT INTO agentflow_messages (thread, id, topic, bytes) VALUES (_id, _message, _topic, _bytes)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        UPDATE agentflow_summaries SET due_at = agentflow_due_at(_id, awaits, wake_at)
        WHERE number = _number;
        PERFORM agentflow_announce(_id, _key, false);
    END IF;
END $$;

-- The functions below give false on a conflict.

-- One record and nothing else, after the first.
CREATE FUNCTION agentflow_commit_step(
    _id bytea, _ticket text, _lease bigint, _seq bigint, _bytes bytea
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_hold(_id, _ticket, _lease);
    _next bigint;
BEGIN
    SELECT seq + 1 INTO _next FROM agentflow_records WHERE thread = _number
    ORDER BY seq DESC LIMIT 1;
    IF _next IS DISTINCT FROM _seq THEN
        RETURN false;
    END IF;
    INSERT INTO agentflow_records VALUES (_number, _seq, _bytes);
    IF clock_timestamp() > statement_timestamp() + _lease * interval '0.1 milliseconds' THEN
        PERFORM agentflow_hold(_id, _ticket, _lease);
    END IF;
    RETURN true;
END $$;

-- `_first` is null with no records, `_status` with no standing, and `_sets_ttl` with no amendment.
CREATE FUNCTION agentflow_commit(
    _id bytea, _ticket text, _lease bigint, _key text,
    _first bigint, _needs_log boolean, _records bytea[], _discard bigint[],
    _attachment_ids bytea[], _attachments bytea[], _release boolean,
    _graph text, _status text, _since bigint, _wake_at bigint, _awaits bigint[], _attempts bigint,
    _owner bytea,
    _label_keys bytea[], _label_values bytea[], _metadata_keys bytea[], _metadata_values bytea[],
    _sets_ttl boolean, _ttl bigint, _created_at bigint, _at bigint
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_hold(_id, _ticket, _lease);
    _is_news boolean := _status IS NOT NULL OR cardinality(_discard) > 0;
    _next bigint;
BEGIN
    SELECT seq + 1 INTO _next FROM agentflow_records WHERE thread = _number
    ORDER BY seq DESC LIMIT 1;
    IF _first <> coalesce(_next, 0) OR _first IS NULL AND _next IS NULL AND _needs_log THEN
        RETURN false;
    END IF;
    IF _is_news THEN
        _number := agentflow_lock(_id);
    END IF;
    IF cardinality(_discard) > 0 THEN
        DELETE FROM agentflow_messages WHERE id = ANY (_discard) AND thread = _id;
    END IF;
    IF _status IS NOT NULL THEN
        UPDATE agentflow_summaries SET
            (graph, status, since, wake_at, awaits, attempts, owner)
                = (_graph, _status, _since, _wake_at, _awaits, _attempts, _owner),
            created_at = coalesce(created_at, _since),
            due_at = agentflow_due_at(_id, _awaits, _wake_at)
        WHERE number = _number;
    ELSIF _is_news THEN
        UPDATE agentflow_summaries SET due_at = agentflow_due_at(_id, awaits, wake_at)
        WHERE number = _number;
        DELETE FROM agentflow_summaries WHERE number = _number AND status IS NULL
            AND NOT EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic IS NOT NULL);
    END IF;
    IF _sets_ttl IS NOT NULL THEN
        PERFORM agentflow_apply(_id, _label_keys, _label_values,
            _metadata_keys, _metadata_values, _sets_ttl, _ttl, _created_at, _at);
    END IF;
    IF _status IS NOT NULL OR _sets_ttl IS NOT NULL THEN
        PERFORM agentflow_reindex(_number);
    END IF;
    INSERT INTO agentflow_records
    SELECT _number, _first + place - 1, bytes
    FROM unnest(_records) WITH ORDINALITY AS given (bytes, place);
    IF cardinality(_attachments) > 0 THEN
        INSERT INTO agentflow_attachments
        SELECT _number, * FROM unnest(_attachment_ids, _attachments) ON CONFLICT DO NOTHING;
    END IF;
    IF _release THEN
        RETURN agentflow_release(_id, _ticket, _key);
    ELSIF _is_news THEN
        PERFORM agentflow_announce(_id, _key, false);
    END IF;
    PERFORM agentflow_hold(_id, _ticket, _lease);
    RETURN true;
END $$;

CREATE FUNCTION agentflow_prune(
    _id bytea, _ticket text, _lease bigint, _seq bigint, _bytes bytea, _attachments bytea[]
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_hold(_id, _ticket, _lease);
BEGIN
    UPDATE agentflow_records SET bytes = _bytes WHERE thread = _number AND seq = _seq;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM agentflow_records WHERE thread = _number AND seq < _seq;
    DELETE FROM agentflow_attachments WHERE thread = _number AND id = ANY (_attachments);
    PERFORM agentflow_hold(_id, _ticket, _lease);
    RETURN true;
END $$;

CREATE FUNCTION agentflow_erase(
    _id bytea, _ticket text, _lease bigint, _key text, _unless_posted bigint
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    _number bigint := agentflow_hold(_id, _ticket, _lease);
BEGIN
    _number := agentflow_lock(_id);
    IF EXISTS (SELECT FROM agentflow_messages WHERE thread = _id AND topic = _unless_posted) THEN
        RETURN false;
    END IF;
    DELETE FROM agentflow_records WHERE thread = _number;
    DELETE FROM agentflow_attachments WHERE thread = _number;
    DELETE FROM agentflow_index WHERE number = _number;
    DELETE FROM agentflow_messages WHERE thread = _id AND topic IS NOT NULL;
    DELETE FROM agentflow_summaries WHERE number = _number;
    PERFORM agentflow_tell(_key, false), agentflow_hold(_id, _ticket, _lease);
    RETURN true;
END $$;
