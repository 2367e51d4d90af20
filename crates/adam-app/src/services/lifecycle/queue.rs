//! Events, and the persistent queues that ensure each is handled once.
//!
//! An event is enqueued for its consumers in the commit that causes it, and dequeued in the commit
//! that stores its effects. A consumer holds a file lock, which the operating system releases if
//! the process is killed.

use std::{
    fs::{File, TryLockError},
    sync::{PoisonError, mpsc},
    thread,
    time::Duration,
};

use adam_core::{error::Error, limits};
use adam_governance::proposal::{
    directory::AgentListing,
    event::{self, LifecycleEvent},
};
use adam_storage::store::{RecordKey, Store};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    context::CommandContext,
    engine::{Caller, Engine},
    options::PageOptions,
    services::{
        cleanup::remove_stale_files,
        consent::can_see_user_data,
        lifecycle::{
            agent_directory::load_agent_listings, build::handle_build_event,
            call::deliver_to_subscriber, monitor::handle_failure_event,
            proposal_generation::handle_gap_event,
        },
        risk_model::training::handle_training_event,
        transaction::{Transaction, run_transaction},
    },
    store_keys,
};

/// Delay before the store is watched again after an error; a heuristic that avoids a busy loop.
const WATCH_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Interval between attempts to take a queue's lock; a heuristic balance of latency and CPU use.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The queue consumers, in pipeline order: each produces work for later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueConsumer {
    Monitor,
    Forge,
    Builder,
    Trainer,
    Subscribers,
}

impl QueueConsumer {
    const ALL: [Self; 5] = [
        Self::Monitor,
        Self::Forge,
        Self::Builder,
        Self::Trainer,
        Self::Subscribers,
    ];

    /// Returns the built-in consumer of `event_type`, if there is one.
    fn from_event_type(event_type: &str) -> Option<Self> {
        match event_type {
            event::GAP_DETECTED => Some(Self::Forge),
            event::DATASET_TAGGED => Some(Self::Trainer),
            event::PROPOSAL_APPROVED | event::BUILD_REQUESTED | event::DEPLOY_REQUESTED => {
                Some(Self::Builder)
            }
            _ => event::FAILURE_EVENTS
                .contains(&event_type)
                .then_some(Self::Monitor),
        }
    }

    pub(crate) fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventDelivery {
    key: String,
    pub event: LifecycleEvent,
    /// ID of the subscribed agent, or empty for a built-in consumer.
    pub agent: String,
}

impl Transaction<'_> {
    pub fn publish_event(
        &mut self,
        event_type: &str,
        source: &str,
        depth: u64,
        data: Value,
    ) -> Result<(), Error> {
        self.log_state.event_count += 1;
        let number = self.log_state.event_count;
        let event = LifecycleEvent {
            number,
            event_type: event_type.to_owned(),
            time: self.now,
            source: source.to_owned(),
            trace_id: self.context.trace_id.clone(),
            depth,
            data,
            is_public: self.context.engine.bearer.is_some() && !can_see_user_data(self.context),
        };
        self.put_record(&store_keys::EVENTS.build_numbered_key(number), &event)?;
        let is_subscriber = |listing: &AgentListing| {
            listing.enabled
                && listing
                    .get_active_version()
                    .subscribed_events
                    .iter()
                    .any(|subscribed_type| subscribed_type == event_type)
                && depth < limits::AGENT_CHAIN_DEPTH.max
        };
        let subscribers = load_agent_listings(&self.context.engine.store)?
            .into_iter()
            .filter(is_subscriber)
            .map(|listing| (QueueConsumer::Subscribers, listing.agent_id));
        for (consumer, agent) in QueueConsumer::from_event_type(event_type)
            .map(|built_in| (built_in, String::new()))
            .into_iter()
            .chain(subscribers)
        {
            let key = store_keys::build_delivery_key(consumer, number, &agent);
            self.put_record(
                &key,
                &EventDelivery {
                    key: key.as_str().to_owned(),
                    event: event.clone(),
                    agent,
                },
            )?;
            self.context
                .pending_queues
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(consumer);
        }
        Ok(())
    }

    pub fn acknowledge_delivery(&mut self, delivery: &EventDelivery) {
        self.remove_record(&RecordKey::<EventDelivery>::from_string(
            delivery.key.clone(),
        ));
    }
}

pub(crate) fn list_deliveries(
    store: &Store,
    consumer: QueueConsumer,
) -> Result<Vec<EventDelivery>, Error> {
    store.scan_records(store_keys::build_queue_prefix(consumer).scan_all())
}

/// Starts threads that handle queued events, whichever process queued them.
pub fn start_background_workers(engine: &Engine) {
    let wake_senders = QueueConsumer::ALL.map(|consumer| {
        let (wake_sender, wake_receiver) = mpsc::sync_channel(1);
        let context = CommandContext::new_detached(engine.clone());
        thread::spawn(move || {
            for () in wake_receiver {
                drain_queue(&context, consumer, true).unwrap_or_else(
                    |error| tracing::warn!(?consumer, %error, "queued work deferred"),
                );
            }
        });
        (consumer, wake_sender)
    });
    let engine = engine.clone();
    thread::spawn(move || {
        let mut last_sequence = None;
        loop {
            let Ok(changes) = engine
                .store
                .wait_for_changes(&store_keys::QUEUES, last_sequence)
            else {
                thread::sleep(WATCH_RETRY_DELAY);
                continue;
            };
            remove_stale_files(&engine);
            // An unchanged sequence number means that the watch timed out; all consumers then
            // retry their pending work.
            let keys = changes
                .keys
                .filter(|_| last_sequence != Some(changes.sequence));
            for (consumer, wake_sender) in &wake_senders {
                if keys.as_ref().is_none_or(|keys| {
                    keys.iter().any(|key| {
                        key.starts_with(store_keys::build_queue_prefix(*consumer).as_str())
                    })
                }) {
                    wake_sender.try_send(()).ok();
                }
            }
            last_sequence = Some(changes.sequence);
        }
    });
}

pub(crate) fn has_background_workers(engine: &Engine) -> bool {
    matches!(engine.caller, Caller::Chat | Caller::Server)
}

/// Handles the events that this command queued, unless background workers will.
pub(crate) fn drain_queues(context: &CommandContext) -> Result<(), Error> {
    let pop_consumer = || {
        context
            .pending_queues
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop_first()
            .filter(|_| !has_background_workers(&context.engine))
    };
    std::iter::from_fn(pop_consumer).try_for_each(|consumer| drain_queue(context, consumer, true))
}

/// In a script, resumes interrupted work unless another process is already handling it.
pub(crate) fn resume_queued_work(context: &CommandContext) -> Result<(), Error> {
    if context.engine.caller != Caller::Script
        || context.is_tool
        || context
            .engine
            .store
            .scan_encoded(store_keys::QUEUES.scan_ascending(1))?
            .is_empty()
    {
        return Ok(());
    }
    QueueConsumer::ALL
        .into_iter()
        .try_for_each(|consumer| drain_queue(context, consumer, false))
}

/// Handles every event in `consumer`'s queue. If another process holds the lock, waits if
/// `should_wait` and otherwise returns.
pub(crate) fn drain_queue(
    context: &CommandContext,
    consumer: QueueConsumer,
    should_wait: bool,
) -> Result<(), Error> {
    let peek_delivery = || {
        Ok::<_, Error>(
            context
                .engine
                .store
                .scan_records(store_keys::build_queue_prefix(consumer).scan_ascending(1))?
                .pop(),
        )
    };
    let build_lock_error =
        |cause: &dyn std::fmt::Display| Error::from_cause("cannot lock the event queue", cause);
    let lock = File::create(
        context
            .engine
            .workspace
            .get_store_path()
            .join(consumer.get_name() + ".lock"),
    )
    .map_err(|cause| build_lock_error(&cause))?;
    while let Err(lock_error) = lock.try_lock() {
        match lock_error {
            TryLockError::Error(cause) => return Err(build_lock_error(&cause)),
            TryLockError::WouldBlock if !should_wait || peek_delivery()?.is_none() => {
                return Ok(());
            }
            TryLockError::WouldBlock => thread::sleep(LOCK_POLL_INTERVAL),
        }
        context.check_cancelled()?;
    }
    while let Some(delivery) = peek_delivery()? {
        let context = context.to_event_context(&delivery.event.trace_id);
        match consumer {
            QueueConsumer::Monitor => handle_failure_event(&context, &delivery),
            QueueConsumer::Forge => handle_gap_event(&context, &delivery),
            QueueConsumer::Builder => handle_build_event(&context, &delivery),
            QueueConsumer::Trainer => handle_training_event(&context, &delivery),
            QueueConsumer::Subscribers => deliver_to_subscriber(&context, &delivery),
        }?;
    }
    Ok(())
}

/// Dequeues an event that requires no action.
pub(crate) fn discard_delivery(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    run_transaction(context, |transaction| {
        transaction.acknowledge_delivery(delivery);
        Ok(())
    })
}

/// Fetches `page` of the published events, newest first.
pub(crate) fn list_events(store: &Store, page: PageOptions) -> Result<Vec<LifecycleEvent>, Error> {
    store.scan_records(store_keys::EVENTS.scan_page(page.before, page.get_fetch_count()?))
}
