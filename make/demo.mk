# The demo, in the database "demo" of the development server.

.PHONY: demo psql stop

demo:
	@scripts/setup
	@scripts/dev psql -Xq -v ON_ERROR_STOP=1 -c 'SET client_min_messages = warning' \
	    -c 'DROP DATABASE IF EXISTS demo WITH (FORCE)' -c 'CREATE DATABASE demo' \
	    -c '\connect demo' -v report=build/report.html -f demo/demo.sql
	@echo '"make psql" opens this database. "make stop" stops its private server.'

psql:
	@scripts/dev psql -XAtc "SELECT 1 FROM pg_database WHERE datname = 'demo'" | grep -q 1 || \
	    $(MAKE) demo
	@scripts/dev psql demo

stop:
	@scripts/dev stop
