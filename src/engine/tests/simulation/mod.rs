//! Two replicas in a seeded world: a git server and its mirror, Flux's controllers, an API server
//! that fails, watches that are not in step, and an operator who meddles.
//!
//! ```text
//! lib ─ included by ─ app ─┬─ a ─ manages ─┬─ web, a release
//!                          │               └─ values, which web may read
//!                          └─ b, which depends on a
//! twin, of app's repository ─ c
//! ```

mod flux;
mod oracle;
mod rest;
mod script;
mod world;

use crate::testing::seeded;
use world::World;

#[test]
fn every_push_ends_the_last_is_fetched_no_wait_lies_and_requests_stay_bounded() {
    seeded(100, |rng| {
        let mut world = World::new(rng);
        world.run();
        world.check_the_end();
    });
}
