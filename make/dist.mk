# Packages, written to build/. The archives hold the last commit, and the .deb the working tree.

DIST = $(EXTENSION)-$(EXTVERSION)

.PHONY: version dist deb

version:
	@echo $(EXTVERSION)

# PGXN takes the zip.
dist:
	@test "$$(grep -c '"version": "$(EXTVERSION)"' META.json)" = 2 || \
	    { echo "META.json and mdrift.control differ in version" >&2; exit 1; }
	@mkdir -p build
	git archive --prefix=$(DIST)/ --output=build/$(DIST).tar.gz HEAD
	git archive --prefix=$(DIST)/ --output=build/$(DIST).zip HEAD

deb:
	@scripts/build-deb
