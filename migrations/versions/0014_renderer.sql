CREATE POLICY engine_publishes_renderer ON events FOR INSERT TO human42_engine
WITH CHECK (type = 'renderer.published');
