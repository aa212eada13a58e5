//! `make test-pods`: the chart on a real kubelet.
