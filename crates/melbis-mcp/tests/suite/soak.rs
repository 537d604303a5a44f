//! 32 agents on two gateways and one MySQL, while Apache is killed and MySQL is restarted.
//!
//! `MELBIS_TEST_SOAK_SECONDS=600` runs it at full length.

mod audit;
mod stock;
mod worker;
mod writes;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::hosted::{Apache, PrivateMysql};
use crate::support::*;
use worker::{Log, Worker};

const AGENT_COUNT: usize = 32;
/// The number of writes that must be acknowledged between two disruptions.
const WRITES_BETWEEN_DISRUPTIONS: usize = 20;
const DISRUPTION_SEQUENCE: [Disruption; 3] =
    [Disruption::ApacheWithEngines, Disruption::Apache, Disruption::Mysql];
/// The maximum memory growth of an agent, or of Apache's largest worker, after the first round.
const MAX_GROWTH_MEGABYTES: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Disruption {
    /// `kill -9` of the server and its workers. Their engines keep running, and race with the retries.
    Apache,
    ApacheWithEngines,
    Mysql,
}

/// State shared between the agents and the disruptor.
#[derive(Default)]
struct SharedState {
    /// Incremented at the start and at the end of each disruption, so it is odd during one.
    phase: AtomicUsize,
    acknowledged_count: AtomicUsize,
    /// The number of interrupted writes that the engine has reported as rolled back.
    recovery_count: AtomicUsize,
    /// The number of acknowledged deliveries, indexed by `is_upsert`.
    delivery_counts: [AtomicUsize; 2],
    should_stop: AtomicBool,
}

/// Stops the agents on drop, including after a panic.
struct StopGuard<'a>(&'a SharedState);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.should_stop.store(true, SeqCst);
    }
}

#[derive(Debug, Default)]
struct DisruptionStats {
    count: usize,
    /// The number of disruptions that interrupted a write.
    interrupted_write_count: usize,
    /// The total time until the server was available again.
    downtime: Duration,
}

struct Disruptor<'a> {
    mysql: &'a mut Mysql,
    apaches: &'a [Apache],
    shared_state: &'a SharedState,
    stats_by_kind: BTreeMap<Disruption, DisruptionStats>,
}

impl Disruptor<'_> {
    fn run_round(&mut self, apache_index: usize) {
        for disruption in DISRUPTION_SEQUENCE {
            self.wait_for_disruption_point(
                &self.apaches[apache_index],
                self.stats_by_kind.get(&disruption).map_or(0, |stats| stats.count),
            );
            let (recovery_count, start_time) =
                (self.shared_state.recovery_count.load(SeqCst), Instant::now());
            self.shared_state.phase.fetch_add(1, SeqCst);
            match disruption {
                Disruption::Apache => self.apaches[apache_index].kill_and_restart(false),
                Disruption::ApacheWithEngines => self.apaches[apache_index].kill_and_restart(true),
                Disruption::Mysql => self.mysql.restart_server().unwrap(),
            }
            self.shared_state.phase.fetch_add(1, SeqCst);
            let downtime = start_time.elapsed();
            self.wait_for_writes();
            let stats = self.stats_by_kind.entry(disruption).or_default();
            stats.count += 1;
            stats.downtime += downtime;
            stats.interrupted_write_count +=
                usize::from(self.shared_state.recovery_count.load(SeqCst) > recovery_count);
        }
    }

    /// Directly after an acknowledgement, no write is in progress. On an even `iteration`, waits until a
    /// write on `apache` is at its last step, cache invalidation. On an odd one, sleeps for up to 400 ms.
    fn wait_for_disruption_point(&self, apache: &Apache, iteration: usize) {
        if iteration.is_multiple_of(2) {
            let existing_files = apache.list_temp_files();
            wait_until("a task runs", || {
                apache.list_temp_files().iter().any(|path| !existing_files.contains(path))
            });
        } else {
            thread::sleep(Duration::from_millis(iteration as u64 * 137 % 400));
        }
    }

    fn wait_for_writes(&self) {
        let expected_count = self.shared_state.acknowledged_count.load(SeqCst) + WRITES_BETWEEN_DISRUPTIONS;
        wait_until("more writes are acknowledged", || {
            self.shared_state.acknowledged_count.load(SeqCst) >= expected_count
        });
    }

    /// Excludes `Disruption::Apache`, because an engine that outlives Apache completes its write.
    fn has_interrupted_writes(&self) -> bool {
        [Disruption::ApacheWithEngines, Disruption::Mysql]
            .iter()
            .all(|kind| self.stats_by_kind[kind].interrupted_write_count > 0)
    }
}

/// Returns the anonymous RSS in MiB: the mean of the agents, and the maximum of Apache's workers.
fn measure_memory(agents: &[Process], apaches: &[Apache]) -> [f64; 2] {
    let get_anonymous_rss = |process: Process| process.get_memory_mib("RssAnon");
    let total: f64 = agents.iter().map(|agent| get_anonymous_rss(*agent).expect("an agent has exited")).sum();
    let workers = apaches.iter().flat_map(Apache::find_processes).filter_map(get_anonymous_rss);
    [total / agents.len() as f64, workers.fold(0.0, f64::max)]
}

/// Runs rounds until `duration` has elapsed and writes have been interrupted. Returns the memory usage after
/// the first round and after the last.
fn run_disruptions(disruptor: &mut Disruptor, agents: &[Process], duration: Duration) -> [[f64; 2]; 2] {
    let (_stop_guard, start_time) = (StopGuard(disruptor.shared_state), Instant::now());
    disruptor.wait_for_writes();
    disruptor.run_round(0);
    let initial_memory = measure_memory(agents, disruptor.apaches);
    loop {
        // Each Apache runs uninterrupted for half of `duration`, so that a memory leak can accumulate.
        disruptor.run_round(usize::from(start_time.elapsed() > duration / 2));
        let has_deliveries =
            disruptor.shared_state.delivery_counts.iter().all(|count| count.load(SeqCst) > 0);
        if start_time.elapsed() >= duration && disruptor.has_interrupted_writes() && has_deliveries {
            return [initial_memory, measure_memory(agents, disruptor.apaches)];
        }
        assert!(
            start_time.elapsed() < duration + 2 * TEST_TIMEOUT,
            "no write was interrupted, or a kind of delivery was never acknowledged: {:?}",
            disruptor.stats_by_kind
        );
    }
}

#[test]
#[ignore = "needs a hosted store"]
fn writes_apply_exactly_once_across_apache_kills_and_mysql_restarts() {
    let duration = Duration::from_secs(get_test_size("MELBIS_TEST_SOAK_SECONDS", 20));
    let mut mysql = PrivateMysql::start_server(MysqlOptions::default());
    let store = Store::new_hosted_on(mysql.create_database(), 2);
    writes::prepare_store(&store);
    stock::create_products(&store);
    let shared_state = SharedState::default();
    let workers =
        Vec::from_iter((0..AGENT_COUNT).map(|index| Worker::new(index, store.start_agent(), &shared_state)));
    let initial_state = audit::InitialState::from_store(&store);
    let agents = Vec::from_iter(workers.iter().map(Worker::get_process));
    let apaches = &store.hosting().web.apaches;
    let mut disruptor = Disruptor {
        mysql: &mut mysql.server,
        apaches,
        shared_state: &shared_state,
        stats_by_kind: BTreeMap::new(),
    };

    let start_time = Instant::now();
    let run_agents = || {
        thread::scope(|scope| {
            let threads =
                Vec::from_iter(workers.into_iter().map(|worker| scope.spawn(|| worker.run_until_stopped())));
            let memory_samples = run_disruptions(&mut disruptor, &agents, duration);
            (memory_samples, Vec::from_iter(threads.into_iter().map(|worker| worker.join().unwrap())))
        })
    };
    let (([initial_memory, final_memory], logs), orders) = stock::run_with_orders(&store, run_agents);

    eprintln!("{AGENT_COUNT} agents for {:.0?}: {}", start_time.elapsed(), Log::format_summary(&logs));
    for (disruption, DisruptionStats { count, interrupted_write_count, downtime }) in &disruptor.stats_by_kind
    {
        eprintln!(
            "{disruption:?}: {count} times, {downtime:.0?} of downtime, {interrupted_write_count} during a write"
        );
    }
    eprintln!(
        "MiB of an agent and of Apache's largest worker: {initial_memory:.1?} initial, {final_memory:.1?} final"
    );
    audit::check_invariants(&store, &logs, &orders, &initial_state);
    assert!(initial_memory.iter().zip(final_memory).all(|(first, last)| last - first < MAX_GROWTH_MEGABYTES));
}
