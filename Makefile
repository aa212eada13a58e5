# The programs that these targets install go to ~/.cache/fluxhook-lab, or to $FLUXHOOK_LAB.
LAB := $(or $(FLUXHOOK_LAB),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fluxhook-lab)
CARGO_TEST := cargo test --locked

.PHONY: demo test test-soft-serve lint bench setup

# `make demo KEEP=1` stays up, so that you can push for yourself.
demo:
	@tests/lab/setup.sh cluster
	@KEEP=$(KEEP) $(CARGO_TEST) --test demo

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test: setup
	$(CARGO_TEST)
	$(CARGO_TEST) --test e2e -- --test-threads=4

# Needs `soft` on PATH.
test-soft-serve:
	@tests/lab/setup.sh cluster
	$(CARGO_TEST) --test soft_serve -- --show-output

lint: export PATH := $(LAB)/bin:$(PATH)
lint:
	@tests/lab/setup.sh tools
	cargo fmt --check
	cargo clippy --locked --all-targets --test e2e --test soft_serve --test demo -- --deny warnings
	env shellcheck .ci/run tests/lab/setup.sh deploy/render.sh
	env actionlint .github/workflows/*.yml
	for values in charts/fluxhook/values.yaml charts/fluxhook/ci/*.yaml; do helm lint --quiet --strict charts/fluxhook -f $$values || exit; done
	deploy/render.sh --check
	env promtool test rules charts/fluxhook/alerts/rules.test.yaml

# Compares with Flux's Receiver if `notification-controller` is on PATH. `make bench ONLY=chain,flood` picks parts.
bench:
	@tests/lab/setup.sh cluster
	ONLY=$(ONLY) cargo bench --locked --bench bench

setup:
	@tests/lab/setup.sh cluster tools browser
