# Tests find the real programs that they drive in this directory.
export SETTLE_TESTBED ?= /var/tmp/settle-testbed-$(shell id -u)

.PHONY: test lint testbed testbed-dir

test: testbed
	go test ./...

lint: testbed
	$(SETTLE_TESTBED)/bin/golangci-lint run ./...

testbed:
	.ci/testbed $(SETTLE_TESTBED)

testbed-dir:
	@echo $(SETTLE_TESTBED)
