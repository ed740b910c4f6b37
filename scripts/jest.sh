#!/usr/bin/env bash
# Runs Jest for tests that need no network. Reading extra certificates would triple the start-up of each child.
unset NODE_EXTRA_CA_CERTS
exec node "$(dirname "$0")/../node_modules/jest/bin/jest.js" "$@"
