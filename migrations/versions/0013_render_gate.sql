CREATE POLICY engine_renders ON events FOR INSERT TO human42_engine
WITH CHECK (type = 'task.rendered');
CREATE POLICY broker_grades_renders ON events FOR INSERT TO human42_broker
WITH CHECK (type = 'render.graded');
