-- The rules fold these from the log, so nothing is lost with them.
DROP TABLE pairs;
DELETE FROM unshipped WHERE table_name = 'pairs';
ALTER TABLE agents DROP low_since, DROP memory, DROP faults, DROP hooked_tick;

CREATE POLICY workers_report ON events FOR INSERT TO human42_engine, human42_broker
WITH CHECK (type = 'work.failed');
CREATE POLICY engine_gives_up ON events FOR INSERT TO human42_engine
WITH CHECK (
    type = 'task.dropped'
    AND convert_from(canonical, 'UTF8')::jsonb #>> '{payload,reason}' = 'fault'
);
