\echo Use "CREATE EXTENSION mdrift" to load this file. \quit

-- A model's own rights decide who may use it; the schema only holds the functions.
GRANT USAGE ON SCHEMA mdrift TO PUBLIC;
