DO $$
DECLARE
    used TEXT;
BEGIN
    -- A statement of the killed host may still be running.
    LOOP
        PERFORM pg_stat_clear_snapshot();
        PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid();
        EXIT WHEN NOT FOUND;
        PERFORM pg_sleep(0.002);
    END LOOP;

    SELECT string_agg(oid::regclass::text, ', ') INTO used FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND pg_relation_size(oid) > 0
        AND relname NOT IN ('formats', 'sources', 'blobs');
    EXECUTE 'TRUNCATE ' || used || ' RESTART IDENTITY CASCADE';
    DELETE FROM sources WHERE built_in = 0;
    DELETE FROM blobs WHERE digest NOT IN (SELECT component FROM sources);
END $$
