-- What must hold of every object of the extension.
BEGIN;
SELECT plan(3);

CREATE TEMP VIEW members AS
SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mdrift');

SELECT cmp_ok(count(*), '>', 30::bigint, 'the members are found') FROM members;

-- Newer servers also list the array types and row types that they make themselves.
SELECT is_empty($$
    SELECT name FROM members m
    WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (m.classid, m.objid))
      AND NOT EXISTS (SELECT FROM pg_depend
                      WHERE (classid, objid, deptype) = (m.classid, m.objid, 'i'))
$$, 'every object has a COMMENT');

SELECT is_empty($$
    SELECT name FROM members JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
    WHERE prosecdef AND NOT EXISTS (SELECT FROM unnest(proconfig) c WHERE c LIKE 'search_path=%')
$$, 'every SECURITY DEFINER function pins its search_path');

SELECT * FROM finish();
ROLLBACK;
