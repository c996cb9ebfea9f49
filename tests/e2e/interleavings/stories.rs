//! Draws a case: one short story for each member, shuffled into one another.
//!
//! Steps drawn one by one would seldom put a change where it matters, behind a call that waits.
//! The invariants know nothing of stories, and hold for any order of steps.

use std::collections::VecDeque;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::steps::{
    Action, Call, Ending, Hold, MEMBERS, ORIGINS, Order, Price, SLOTS, Script, Source, Step, Tool,
    Transport,
};

/// The chance that the next step may come from another story.
const SWITCH_CHANCE: f64 = 0.25;
const HURRY_CHANCE: f64 = 0.1;

#[derive(Clone, Copy)]
enum Plot {
    ChangeWhileQueued(Change),
    ChangeWhilePaying(Change),
    ChangeBeforeANestedCall(Change),
    ChangeInARace,
    CancelThenRepeat(Price),
    FailThenRepeat(Ending),
    MeetARefusalThenRepeat(Script),
    ReuseForAnotherOrder(Price),
    EditDuringARefresh,
}

#[derive(Clone, Copy)]
enum Change {
    Revoke,
    Deactivate,
    Delete,
    Recreate,
    Edit,
    RollBack,
}

const CHANGES: [Change; 6] = [
    Change::Revoke,
    Change::Deactivate,
    Change::Delete,
    Change::Recreate,
    Change::Edit,
    Change::RollBack,
];

fn every_plot() -> Vec<Plot> {
    let failures = [
        Ending::Unauthorized,
        Ending::ServerError,
        Ending::DroppedConnection,
    ];
    let mut plots = vec![
        Plot::ChangeInARace,
        Plot::EditDuringARefresh,
        Plot::MeetARefusalThenRepeat(Script::PostBesideRefusal),
        Plot::MeetARefusalThenRepeat(Script::WriteThenRefusal),
    ];
    plots.extend(CHANGES.map(Plot::ChangeWhileQueued));
    plots.extend(CHANGES.map(Plot::ChangeWhilePaying));
    plots.extend(CHANGES.map(Plot::ChangeBeforeANestedCall));
    plots.extend(Price::ALL.map(Plot::CancelThenRepeat));
    plots.extend(Price::ALL.map(Plot::ReuseForAnotherOrder));
    plots.extend(failures.map(Plot::FailThenRepeat));
    // Another story often frees a slot too early, so the queue gets more turns.
    plots.extend([Change::Revoke, Change::Deactivate, Change::Edit].map(Plot::ChangeWhileQueued));
    plots
}

/// The steps of each case, without end.
pub fn cases(seed: u64) -> impl Iterator<Item = Vec<Step>> {
    let bytes = seed.to_le_bytes().repeat(4);
    let mut author = Author {
        random: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
        deck: Vec::new(),
        member: 0,
        orders: 0,
        calls: 0,
        story: VecDeque::new(),
    };
    std::iter::repeat_with(move || author.case())
}

struct Author {
    random: TestRng,
    /// Plots are dealt like cards, so that a short run has each about as often, whatever its seed.
    deck: Vec<Plot>,
    /// Whose story is being written.
    member: usize,
    orders: usize,
    calls: usize,
    story: VecDeque<Step>,
}

impl Author {
    fn case(&mut self) -> Vec<Step> {
        self.orders = 0;
        self.calls = 0;
        let stories = (0..MEMBERS).map(|member| self.story(member)).collect();
        self.interleave(stories)
    }

    fn story(&mut self, member: usize) -> VecDeque<Step> {
        self.member = member;
        match self.deal() {
            Plot::ChangeWhileQueued(change) => self.change_while_queued(change),
            Plot::ChangeWhilePaying(change) => self.change_while_paying(change),
            Plot::ChangeBeforeANestedCall(change) => self.change_before_a_nested_call(change),
            Plot::ChangeInARace => self.change_in_a_race(),
            Plot::CancelThenRepeat(price) => self.cancel_then_repeat(price),
            Plot::FailThenRepeat(ending) => self.fail_then_repeat(ending),
            Plot::MeetARefusalThenRepeat(script) => self.meet_a_refusal_then_repeat(script),
            Plot::ReuseForAnotherOrder(price) => self.reuse_for_another_order(price),
            Plot::EditDuringARefresh => self.edit_during_a_refresh(),
        }
        std::mem::take(&mut self.story)
    }

    fn deal(&mut self) -> Plot {
        if self.deck.is_empty() {
            self.deck = every_plot();
        }
        let card = self.below(self.deck.len());
        self.deck.swap_remove(card)
    }

    /// Keeps the order within each story.
    fn interleave(&mut self, mut stories: Vec<VecDeque<Step>>) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut current = 0;
        while !stories.is_empty() {
            if current >= stories.len() || self.random.random_bool(SWITCH_CHANCE) {
                current = self.below(stories.len());
            }
            steps.extend(stories[current].pop_front());
            stories.retain(|story| !story.is_empty());
        }
        steps
    }

    fn change_while_queued(&mut self, change: Change) {
        let mut holders = Vec::new();
        for _ in 0..SLOTS {
            let tool = self.tool(&[Price::Free]);
            let order = self.order(tool);
            holders.push(self.call(order, Hold::Upstream, Ending::Success));
        }
        let price = self.price_that_is_mostly_free();
        let tool = self.tool_under(change, &[price]);
        let mut order = self.order(tool);
        // With no key to claim and no payment to verify, the slot is the only thing that it waits for.
        if self.random.random_bool(0.5) {
            order.idempotency_key = None;
        }
        let queued = self.call(order, Hold::Nowhere, Ending::Success);
        if self.random.random_bool(0.1) {
            self.push(Action::Cancel { call: queued });
        }
        self.change_before_releasing(change, tool, &holders);
    }

    fn change_while_paying(&mut self, change: Change) {
        let tool = self.tool_under(change, &[Price::Upfront, Price::OnSuccess]);
        let order = self.order(tool);
        let call = self.call(order, Hold::Facilitator, Ending::Success);
        self.change_before_releasing(change, tool, &[call]);
        self.repeat(order);
    }

    fn change_before_a_nested_call(&mut self, change: Change) {
        let child = Tool {
            source: Source::Server,
            price: self.price_that_is_mostly_free(),
        };
        let order = self.scripted_order(Script::PauseThenCall(child));
        let ending = self.one_of(&[Ending::Success, Ending::Success, Ending::Unauthorized]);
        let parent = self.call(order, Hold::Upstream, ending);
        self.change_before_releasing(change, child, &[parent]);
    }

    fn change_in_a_race(&mut self) {
        let change = self.one_of(&CHANGES);
        let tool = self.tool_under(change, &Price::ALL);
        for _ in 0..=SLOTS {
            let order = self.order(tool);
            self.call(order, Hold::Nowhere, Ending::Success);
            self.story.back_mut().unwrap().is_hurried = true;
        }
        self.change_before_releasing(change, tool, &[]);
    }

    fn cancel_then_repeat(&mut self, price: Price) {
        let tool = self.tool(&[price]);
        let order = self.order(tool);
        let transport = self.one_of(&[Transport::LegacyMcp, Transport::ModernMcp]);
        let hold = if tool.is_priced() && self.random.random_bool(0.2) {
            Hold::Facilitator
        } else {
            Hold::Upstream
        };
        let call = self.call_over(transport, order, hold, Ending::Success);
        self.push(Action::Cancel { call });
        self.push(Action::Release { call });
        self.repeat(order);
    }

    fn fail_then_repeat(&mut self, ending: Ending) {
        let tool = self.tool(&Price::ALL);
        let order = self.order(tool);
        let call = self.call(order, Hold::Upstream, ending);
        if self.random.random_bool(0.5) {
            self.repeat(order);
        }
        self.push(Action::Release { call });
        self.repeat(order);
    }

    fn meet_a_refusal_then_repeat(&mut self, script: Script) {
        let mut order = self.scripted_order(script);
        // Only a key, or a payment that is taken upfront, forbids the repeat of a call that failed.
        if order.tool.price != Price::Upfront {
            order.idempotency_key = Some(order.number);
        }
        let call = self.call(order, Hold::Upstream, Ending::Success);
        self.push(Action::Release { call });
        self.repeat(order);
    }

    fn reuse_for_another_order(&mut self, price: Price) {
        let tool = self.tool(&[price]);
        let first = self.order(tool);
        let hold = self.one_of(&[Hold::Nowhere, Hold::Facilitator, Hold::Upstream]);
        let call = self.call(first, hold, Ending::Success);
        let mut second = self.order(tool);
        if tool.is_priced() {
            second.member = self.below(MEMBERS);
            second.payment = self.one_of(&[first.payment, first.payment, None]);
        } else {
            second.idempotency_key = first.idempotency_key;
        }
        self.repeat(second);
        self.push(Action::Release { call });
        self.repeat(second);
        self.repeat(first);
    }

    fn edit_during_a_refresh(&mut self) {
        self.edit();
        self.push(Action::BeginSlowRefresh);
        let first_change = self.one_of(&[Action::Rollback, Action::Rollback, Action::Delete]);
        self.push(first_change);
        self.edit();
        self.push(Action::EndSlowRefresh);
        let order = self.order(Tool {
            source: Source::Server,
            price: Price::Free,
        });
        self.repeat(order);
    }

    /// Makes a change that bears on this member's calls of `tool`, and undoes it after the release.
    fn change_before_releasing(&mut self, change: Change, tool: Tool, held: &[usize]) {
        let mut undo = None;
        match change {
            Change::Revoke => self.push(Action::Revoke {
                member: self.member,
            }),
            Change::Deactivate => {
                self.push(Action::Deactivate(tool));
                undo = Some(Action::Activate(tool));
            }
            Change::Delete => {
                self.push(Action::Delete);
                undo = Some(Action::Edit { origin: 0 });
            }
            Change::Recreate => {
                self.push(Action::Delete);
                self.edit();
            }
            Change::Edit => self.edit(),
            Change::RollBack => {
                self.edit();
                self.push(Action::Rollback);
            }
        }
        if self.random.random_bool(0.2) {
            self.push(Action::Refresh);
        }
        for &call in held {
            self.push(Action::Release { call });
        }
        if let Some(undo) = undo {
            self.push(undo);
        }
    }

    /// Most URLs share an origin, where a secret's binding cannot hide that it went to the wrong one.
    fn edit(&mut self) {
        let origin = if self.random.random_bool(0.6) {
            0
        } else {
            self.below(ORIGINS)
        };
        self.push(Action::Edit { origin });
    }

    fn price_that_is_mostly_free(&mut self) -> Price {
        if self.random.random_bool(0.8) {
            Price::Free
        } else {
            self.one_of(&[Price::Upfront, Price::OnSuccess])
        }
    }

    fn tool(&mut self, prices: &[Price]) -> Tool {
        Tool {
            source: self.one_of(&[Source::Server, Source::Plugin]),
            price: self.one_of(prices),
        }
    }

    /// A tool that the change bears on.
    fn tool_under(&mut self, change: Change, prices: &[Price]) -> Tool {
        let mut tool = self.tool(prices);
        if !matches!(change, Change::Revoke | Change::Deactivate) {
            tool.source = Source::Server;
        }
        tool
    }

    fn order(&mut self, tool: Tool) -> Order {
        self.orders += 1;
        let number = self.orders;
        Order {
            number,
            member: self.member,
            tool,
            script: Script::Post,
            idempotency_key: self.random.random_bool(0.5).then_some(number),
            payment: tool.is_priced().then_some(number),
        }
    }

    fn scripted_order(&mut self, script: Script) -> Order {
        let tool = Tool {
            source: Source::Plugin,
            price: self.one_of(&Price::ALL),
        };
        Order {
            script,
            ..self.order(tool)
        }
    }

    fn repeat(&mut self, order: Order) {
        self.call(order, Hold::Nowhere, Ending::Success);
    }

    /// Gives the call's number.
    fn call(&mut self, order: Order, hold: Hold, ending: Ending) -> usize {
        let transport = self.one_of(&[Transport::Rest, Transport::LegacyMcp, Transport::ModernMcp]);
        self.call_over(transport, order, hold, ending)
    }

    fn call_over(
        &mut self,
        transport: Transport,
        order: Order,
        hold: Hold,
        ending: Ending,
    ) -> usize {
        self.calls += 1;
        self.push(Action::Call(Call {
            number: self.calls,
            order,
            transport,
            hold,
            ending,
        }));
        self.calls
    }

    fn push(&mut self, action: Action) {
        let is_hurried = self.random.random_bool(HURRY_CHANCE);
        self.story.push_back(Step { action, is_hurried });
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }
}
