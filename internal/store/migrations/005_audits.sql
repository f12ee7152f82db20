CREATE INDEX incidents_opened ON incidents (opened_at);
