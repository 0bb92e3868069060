# The speed benchmark, on an empty private server: make bench DATA=folder
#
#   PEERS_PYTHON=path   a Python that has PyTorch, XGBoost and psycopg, in place of conda-forge's
#   BENCH_ARGS=...      arguments of bench/speed.py, such as the names of rows

PEERS_PACKAGES = python=3.12 pytorch-cpu py-xgboost=3.*=cpu* psycopg scipy
PEERS_PYTHON ?= $$(set -f && scripts/conda-env $(PEERS_PACKAGES))/bin/python

# To PGXS, DATA means files to install.
unexport DATA

.PHONY: bench

bench:
	$(if $(DATA),,$(error give the folder of the data sets in docs/data.md: make bench DATA=folder))
	@scripts/setup
	@python=$(PEERS_PYTHON) && scripts/dev once "$$python" bench/speed.py $(DATA) $(BENCH_ARGS)
