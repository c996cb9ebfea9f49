use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::join_all;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const SIZE: PoolSize = PoolSize {
    total: 100,
    per_org: usize::MAX,
    headroom: 20,
    small_share: 5,
    modest_share: 0,
    finishing_room: 30,
};
const FOR_EVER: Duration = Duration::from_secs(3600);

fn share(pool: &Arc<Pool>, org: &str) -> Share {
    pool.share(&OrgId::parse(org).unwrap())
}

fn holding(pool: &Arc<Pool>, org: &str, amount: usize) -> Share {
    let share = share(pool, org);
    share
        .grow(amount, Duration::ZERO)
        .now_or_never()
        .unwrap()
        .unwrap();
    share
}

#[tokio::test]
async fn an_org_that_is_alone_gets_all_but_the_headroom() {
    let pool = Pool::new("test", SIZE);
    let large = holding(&pool, "a", 80);
    assert_eq!(large.grow(1, Duration::ZERO).await, Err(Shortage::Always));
}

#[tokio::test]
async fn the_headroom_is_only_for_orgs_that_hold_little() {
    let pool = Pool::new("test", SIZE);
    let _large = holding(&pool, "a", 80);
    assert_eq!(
        share(&pool, "a").grow(1, Duration::ZERO).await,
        Err(Shortage::Host)
    );
    let small = holding(&pool, "b", 5);
    assert_eq!(small.grow(1, Duration::ZERO).await, Err(Shortage::Host));
}

#[tokio::test]
async fn what_comes_free_goes_to_the_org_that_holds_least() {
    let pool = Pool::new("test", SIZE);
    let _kept = holding(&pool, "a", 40);
    let ending = holding(&pool, "a", 10);
    let first = share(&pool, "a");
    let second = share(&pool, "b");
    let mut of_a = pin!(first.grow(10, FOR_EVER));
    let mut of_b = pin!(second.grow(10, FOR_EVER));
    assert!(of_a.as_mut().now_or_never().is_none());
    assert!(of_b.as_mut().now_or_never().is_none());

    drop(ending);
    assert_eq!(of_b.now_or_never(), Some(Ok(())));
    assert!(of_a.now_or_never().is_none());
}

#[tokio::test]
async fn a_wait_that_is_given_up_just_as_it_is_served_holds_nothing() {
    let pool = Pool::new("test", SIZE);
    let ending = holding(&pool, "a", 50);
    let waiter = share(&pool, "a");
    let mut wait = Box::pin(waiter.grow(10, FOR_EVER));
    assert!(wait.as_mut().now_or_never().is_none());
    drop(ending);
    drop(wait);
    assert_eq!(pool.gauge().in_use, 0);
}

#[tokio::test]
async fn modest_orgs_always_leave_some_of_the_headroom() {
    let pool = Pool::new(
        "test",
        PoolSize {
            modest_share: 20,
            small_share: 0,
            ..SIZE
        },
    );
    let _large = holding(&pool, "a", 80);
    let modest = holding(&pool, "b", 10);
    assert_eq!(modest.grow(1, Duration::ZERO).await, Err(Shortage::Host));
    let _next = holding(&pool, "c", 5);
}

#[tokio::test]
async fn what_would_fit_without_the_caches_is_not_refused_for_good() {
    let pool = Pool::new("test", SIZE);
    pool.set_total(60);
    assert_eq!(
        share(&pool, "a").grow(60, Duration::ZERO).await,
        Err(Shortage::Host)
    );
}

#[tokio::test]
async fn the_youngest_gives_way_when_parents_hold_what_their_children_need() {
    let pool = Pool::new("test", SIZE);
    let old = holding(&pool, "a", 25);
    let young = holding(&pool, "a", 25);
    let child_of_old = old.child();
    let mut wait_of_old = pin!(child_of_old.grow(40, FOR_EVER));
    assert!(wait_of_old.as_mut().now_or_never().is_none());

    assert_eq!(
        young.child().grow(40, FOR_EVER).now_or_never(),
        Some(Err(Shortage::Host))
    );
    drop(young);
    assert_eq!(wait_of_old.now_or_never(), Some(Ok(())));
}

/// Grows a step at a time, and then waits for children that do the same.
async fn work(share: Share, steps: usize, children: usize) {
    let grow = async |share: &Share| {
        for _ in 0..steps {
            share.grow(1, FOR_EVER).await.unwrap();
            let gauge = share.pool.gauge();
            assert!(gauge.in_use <= gauge.total);
            tokio::task::yield_now().await;
        }
    };
    grow(&share).await;
    join_all((0..children).map(async |_| grow(&share.child()).await)).await;
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

    #[test]
    fn work_that_fits_the_finishing_room_ends_however_much_of_it_there_is(
        works in prop::collection::vec((0..3usize, 1..=7usize, 0..4usize), 1..80),
    ) {
        let pool = Pool::new("test", SIZE);
        let all = works.iter().map(|(org, steps, children)| work(share(&pool, &format!("org{org}")), *steps, *children));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let ended = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(20), join_all(all)).await });
        prop_assert!(ended.is_ok(), "they wait for each other");
        prop_assert_eq!(pool.gauge().in_use, 0);
        prop_assert_eq!(pool.gauge().waiting, 0);
    }
}
