#!/bin/bash
# Installs the supervisors that BenchmarkPeers measures clawsup beside: Debian's supervisor and
# monit, and under $CLAWSUP_RIG Canonical's Pebble. Needs root, apt and Go. It starts no service.
set -euo pipefail
rig=${CLAWSUP_RIG:-/opt/clawsup-rig}

# Debian starts each server it installs, unless a policy says no.
if [ ! -e /usr/sbin/policy-rc.d ]; then
	trap 'rm -f /usr/sbin/policy-rc.d' EXIT
	printf '#!/bin/sh\nexit 101\n' | install -m755 /dev/stdin /usr/sbin/policy-rc.d
fi
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends supervisor monit >/dev/null

GOBIN=$rig/peers/bin CGO_ENABLED=0 go install -ldflags='-s -w' github.com/canonical/pebble/cmd/pebble@v1.32.1
