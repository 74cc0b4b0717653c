//! Publishing, on the in-memory bus.

use std::time::Duration;

use eventsmith::transports::SendError;
use eventsmith::{Context, PublishError};
use eventsmith_runtime_tests::events::{AccountsEvent, Closed, PeopleProducer, Posted, Visited, posted};
use eventsmith_runtime_tests::ledger::Ledger;
use tokio::time::{Instant, timeout};

use crate::HOUR;
use crate::engine::Watched;
use crate::failures::stage;

#[tokio::test(start_paused = true)]
async fn what_a_handler_publishes_repeats_its_ids_on_a_retry_and_carries_the_trace() {
    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let (bus, stage) = stage().await;
    let (accounts, people) = (stage.producer.clone(), PeopleProducer::new(&bus).await.unwrap());
    let first = accounts
        .prepare(&posted(0, 0))
        .await
        .unwrap()
        .with_header("traceparent", TRACE)
        .with_header("tracestate", "a=1");
    let first = accounts.send(first).await.unwrap();
    let close = move |event: Posted, mut cx: Context| {
        let accounts = accounts.clone();
        async move { Ok(accounts.publish_from(&mut cx, &Closed { account: event.account }).await.map(drop)?) }
    };
    let visit_twice = move |_: Closed, mut cx: Context| {
        let people = people.clone();
        async move {
            // The cause is the first event, which starts the chain.
            assert!(cx.causation_id() == Some(&*cx.correlation_id()));
            let visit = people.prepare(&Visited { id: "p".into() }).await?;
            let visits = [visit.clone(), visit].map(|visit| visit.caused_by(&mut cx));
            people.publish_batch(visits).await?;
            if cx.attempt() == 1 { Err("once more".into()) } else { Ok(()) }
        }
    };
    stage.consumer("fees").until(bus.caught_up("fees")).on(close).on(visit_twice).run().await.unwrap();

    bus.assert_published(&Closed { account: "a-0".into() });
    let (second, visits) = (bus.messages("accounts").remove(1), bus.messages("people"));
    let header = |name: &str| visits.iter().map(|message| message.headers.text(name).unwrap()).collect::<Vec<_>>();
    let ids = header("ce_id");
    assert!(ids[..2] == ids[2..] && ids[0] != ids[1], "{ids:?}");
    assert_eq!(
        ["ce_causationid", "ce_correlationid", "traceparent", "tracestate"].map(header),
        [second.headers.text("ce_id").unwrap(), &first, TRACE, "a=1"].map(|value| [value; 4])
    );
}

#[tokio::test(start_paused = true)]
async fn no_event_overtakes_one_of_its_key_that_failed() {
    for seed in 0..200 {
        let ((bus, stage), mut random) = (stage().await, fastrand::Rng::with_seed(seed));
        let (mut pipeline, mut next) = (stage.producer.pipeline(), [0; 5]);
        for _ in 0..150 {
            if random.u8(..20) == 0 {
                bus.fail_sends("accounts", random.usize(1..4), SendError::NotSent("down".into()));
            }
            if random.u8(..10) == 0 {
                tokio::task::yield_now().await;
            }
            let account = random.usize(..5).min(random.usize(..5));
            next[account] += 1;
            let Err(turned_away) = pipeline.publish(&posted(account, next[account] - 1)).await else { continue };
            let mut unsent = pipeline.flush().await.unwrap_err().into_outgoing();
            unsent.extend(turned_away.into_outgoing());
            while let Err(error) = stage.producer.publish_batch(unsent).await {
                unsent = error.into_outgoing();
            }
        }
        let mut outcome = pipeline.flush().await;
        while let Err(error) = outcome {
            outcome = stage.producer.publish_batch(error.into_outgoing()).await.map(drop);
        }
        let ledger = Ledger::default();
        for event in bus.published() {
            let AccountsEvent::Posted(event) = event else { panic!("{event:?}") };
            ledger.note(&event.account, event.sequence);
        }
        assert_eq!(ledger.count(), 150, "seed {seed}");
        assert!(
            ledger.by_account().values().all(|numbers| numbers.iter().copied().eq(0..numbers.len() as i64)),
            "seed {seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_waits_for_room_at_a_bound_of_events_and_of_bytes() {
    for (memo, room) in [(0, 10_000), (500_000, 34)] {
        let (stage, _) = Watched::stage(|bus| bus.silent = Some(("accounts", Instant::now() + HOUR))).await;
        let (mut pipeline, event, mut taken) =
            (stage.producer.pipeline(), Posted { memo: "x".repeat(memo), ..posted(0, 0) }, 0);
        while let Ok(outcome) = timeout(Duration::from_secs(1), pipeline.publish(&event)).await {
            outcome.unwrap();
            taken += 1;
        }
        assert_eq!(taken, room);
    }
}

#[tokio::test]
async fn a_batch_with_an_event_that_can_never_be_sent_sends_nothing() {
    let (bus, stage) = stage().await;
    let huge = Posted { memo: "x".repeat(1 << 20), ..posted(1, 0) };
    let error = stage.producer.publish_batch([&posted(0, 0), &huge]).await.unwrap_err();
    assert!(
        matches!(&error.failures[..], [PublishError::Refused(reason)] if reason.contains("this bus allows 991808"))
    );
    let elsewhere = PeopleProducer::new(&bus).await.unwrap().prepare_tombstone("p");
    assert!(stage.producer.publish_batch([elsewhere]).await.is_err());
    assert_eq!(bus.messages("accounts").len() + bus.messages("people").len(), 0);
}
