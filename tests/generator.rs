//! `make test-generator`: ArtifactGenerators on the real source-watcher.
