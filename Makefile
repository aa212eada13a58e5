# The programs that these targets install go to ~/.cache/fluxhook-lab, or to $FLUXHOOK_LAB.
LAB := $(or $(FLUXHOOK_LAB),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fluxhook-lab)
CARGO_TEST := cargo test --locked

.PHONY: demo test truth test-generator test-pods test-soft-serve lint bench setup

# `make demo KEEP=1` stays up, so that you can push for yourself. HELM=1 shows a release.
demo:
	@tests/lab/setup.sh cluster $(if $(filter-out 0,$(HELM)),helm)
	@KEEP=$(KEEP) HELM=$(HELM) $(CARGO_TEST) --test demo

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test: setup
	$(CARGO_TEST)
	$(CARGO_TEST) --test e2e -- --test-threads=4
	VERDICTS=30 $(CARGO_TEST) --test truth

# Compares verdicts with the cluster. `make truth VERDICTS=100 SEED=7` changes the run.
truth:
	@tests/lab/setup.sh cluster helm operator
	VERDICTS=$(or $(VERDICTS),1000) SEED=$(SEED) $(CARGO_TEST) --test truth

# Needs `source-watcher` on PATH.
test-generator:
	@tests/lab/setup.sh cluster helm
	$(CARGO_TEST) --test generator

# The chart on a real kubelet. Needs root, on Debian or Ubuntu.
test-pods:
	@tests/lab/setup.sh cluster helm tools
	@tests/pods/setup.sh
	tests/pods/run.sh

# Needs `soft` on PATH.
test-soft-serve:
	@tests/lab/setup.sh cluster
	$(CARGO_TEST) --test soft_serve -- --show-output

lint: export PATH := $(LAB)/bin:$(PATH)
lint:
	@tests/lab/setup.sh tools deny tsc
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	@# That leaves out the test programs which cargo builds only when they are named.
	cargo clippy --locked --test '*' -- --deny warnings
	env cargo-deny --locked check licenses bans sources
	env shellcheck $$(git ls-files '*.sh') .ci/run
	env CONDA_PREFIX=$(LAB)/tsc tsc --noEmit --checkJs --strict --target es2022 --module es2022 \
		--moduleDetection force src/http/page/update.js
	env actionlint .github/workflows/*.yml
	for values in charts/fluxhook/values.yaml charts/fluxhook/ci/*.yaml; do \
		helm lint --quiet --strict charts/fluxhook -f $$values || exit; \
	done
	deploy/render.sh --check
	env promtool test rules charts/fluxhook/alerts/rules.test.yaml

# Compares with Flux's Receiver if `notification-controller` is on PATH.
# `make bench ONLY=chain,flood` picks parts.
bench:
	@tests/lab/setup.sh cluster helm
	ONLY=$(ONLY) cargo bench --locked --bench bench

setup:
	@tests/lab/setup.sh cluster helm operator tools browser
