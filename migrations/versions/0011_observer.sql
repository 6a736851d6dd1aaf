-- Null for the owner's holds, and for faults.
ALTER TABLE incidents ADD COLUMN imposed_by text;

-- The observer runs in the broker, which still cannot end a hold of the owner's.
CREATE POLICY observer_resumes ON incidents FOR UPDATE TO human42_broker
USING (imposed_by = 'observer');
CREATE POLICY broker_observes ON events FOR INSERT TO human42_broker
WITH CHECK (type = 'queues.observed');
