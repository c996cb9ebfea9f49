//! Who holds how much of a pool, who waits, and who is served next.

use std::collections::{BTreeMap, HashMap};

use tokio::sync::oneshot;
use toolbay_model::OrgId;

const MAX_WAITING_AN_ORG: usize = 512;

#[derive(Debug, Clone, Copy)]
pub(crate) struct PoolSize {
    pub total: usize,
    pub per_org: usize,
    /// The last part of `total`. An org gets some of it only while it holds no more than `small_share`.
    pub headroom: usize,
    pub small_share: usize,
    /// As `small_share`, but only while at least as much stays free as the org then holds.
    pub modest_share: usize,
    /// The part before the headroom, which one piece of work at a time may use in order to finish.
    /// Without it, many could each hold half of what they need, and wait for each other.
    pub finishing_room: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shortage {
    /// The org is at its own limit.
    Org,
    Host,
    /// It would not fit if the pool were empty.
    Always,
}

/// Work that waits for other work.
#[derive(Clone, Copy)]
pub(super) struct Ancestor {
    pub share: u64,
    /// When it started that work.
    pub held: usize,
}

#[derive(Clone)]
pub(super) struct Wish {
    pub share: u64,
    pub ancestors: Vec<Ancestor>,
    /// What the share has already.
    pub held: usize,
    pub amount: usize,
}

impl Wish {
    fn is_under_way(&self) -> bool {
        self.held > 0 || !self.ancestors.is_empty()
    }

    fn root(&self) -> u64 {
        self.ancestors.first().map_or(self.share, |root| root.share)
    }

    fn descends_from(&self, share: u64) -> bool {
        self.ancestors
            .iter()
            .any(|ancestor| ancestor.share == share)
    }

    /// Whether they are of one share, or one of them waits for the other.
    fn is_in_line_with(&self, other: &Self) -> bool {
        self.share == other.share
            || self.descends_from(other.share)
            || other.descends_from(self.share)
    }
}

/// An org's waiters are served in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    stage: Stage,
    /// The share of the outermost work, so the oldest work comes first.
    root: u64,
    /// A parent that is held up takes no results from its children.
    depth: usize,
    arrival: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    UnderWay,
    New,
}

struct Waiter {
    wish: Wish,
    /// Dropping it ends the wait, with a refusal if the waiter is still in the queue.
    wake: Option<oneshot::Sender<()>>,
}

#[derive(PartialEq, Eq)]
enum Fit {
    Small,
    Common,
    Finishing,
    None(Shortage),
}

pub(super) struct Books {
    pub size: PoolSize,
    /// `size.total` when nothing has been taken off it.
    full_total: usize,
    used: usize,
    held: HashMap<OrgId, usize>,
    queues: HashMap<OrgId, BTreeMap<Place, Waiter>>,
    arrivals: u64,
    /// The work that has the finishing room. Each is an ancestor of the next.
    finishers: Vec<Wish>,
}

impl Books {
    pub fn new(size: PoolSize) -> Self {
        Self {
            size,
            full_total: size.total,
            used: 0,
            held: HashMap::new(),
            queues: HashMap::new(),
            arrivals: 0,
            finishers: Vec::new(),
        }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn largest_share(&self) -> usize {
        self.held.values().copied().max().unwrap_or(0)
    }

    pub fn waiting(&self) -> usize {
        self.queues.values().map(BTreeMap::len).sum()
    }

    /// Gives what the org held before. It passes no waiter that has a better claim.
    pub fn take_now(&mut self, org: &OrgId, wish: &Wish) -> Option<usize> {
        let held = self.held_by(org);
        let may_take = match self.fit(held, wish) {
            Fit::Small => !self.queues.contains_key(org),
            Fit::Common => self.queues.is_empty(),
            Fit::Finishing | Fit::None(_) => false,
        };
        if may_take {
            self.take(org, wish.amount);
        }
        may_take.then_some(held)
    }

    pub fn take(&mut self, org: &OrgId, amount: usize) {
        self.used += amount;
        *self.held.entry(org.clone()).or_default() += amount;
    }

    /// `ended` is the share, if it will ask for no more.
    pub fn give_back(&mut self, org: &OrgId, amount: usize, ended: Option<u64>) {
        self.used -= amount;
        if let Some(held) = self.held.get_mut(org) {
            *held -= amount;
            if *held == 0 {
                self.held.remove(org);
            }
        }
        if self.used <= self.common_part() {
            self.finishers.clear();
        }
        self.finishers
            .retain(|finisher| Some(finisher.share) != ended);
        self.serve_waiters();
    }

    pub fn join_queue(
        &mut self,
        org: &OrgId,
        wish: Wish,
    ) -> Result<(Place, oneshot::Receiver<()>), Shortage> {
        // Caches never empty, so what needs more than this would wait in vain.
        let on_a_quiet_host = self.size.total.max(self.full_total - self.full_total / 8);
        let most = on_a_quiet_host.saturating_sub(self.size.headroom);
        if wish.held + wish.amount > most.min(self.size.per_org) {
            return Err(Shortage::Always);
        }
        let stage = if wish.is_under_way() {
            Stage::UnderWay
        } else {
            Stage::New
        };
        let waiting = self.queues.get(org).map_or(0, BTreeMap::len);
        if stage == Stage::New && waiting >= MAX_WAITING_AN_ORG {
            return Err(self.shortage(org, &wish));
        }

        self.arrivals += 1;
        let place = Place {
            stage,
            root: wish.root(),
            depth: wish.ancestors.len(),
            arrival: self.arrivals,
        };
        let (wake, woken) = oneshot::channel();
        self.queues.entry(org.clone()).or_default().insert(
            place,
            Waiter {
                wish,
                wake: Some(wake),
            },
        );
        self.serve_waiters();
        Ok((place, woken))
    }

    /// Succeeds if the waiter was served.
    pub fn leave_queue(&mut self, org: &OrgId, place: Place) -> Result<(), Shortage> {
        let Some(waiter) = self.remove_waiter(org, place) else {
            return Ok(());
        };
        let shortage = self.shortage(org, &waiter.wish);
        self.serve_waiters();
        Err(shortage)
    }

    pub fn serve_waiters(&mut self) {
        while let Some((org, place, fit)) = self.next_to_serve()
            && let Some(Waiter { wish, .. }) = self.remove_waiter(&org, place)
        {
            // A waiter that has gone still leaves the queue, and finds the grant then.
            self.take(&org, wish.amount);
            let takes_over = |finisher: &Wish| wish.descends_from(finisher.share);
            if fit == Fit::Finishing && self.finishers.last().is_none_or(takes_over) {
                self.finishers.push(wish);
            }
        }
        while let Some((org, place)) = self.next_to_give_way()
            && let Some(waiter) = self
                .queues
                .get_mut(&org)
                .and_then(|queue| queue.get_mut(&place))
        {
            waiter.wake = None;
        }
    }

    /// When work that waits holds so much that none of it can ever go on, the youngest is refused at once.
    fn next_to_give_way(&self) -> Option<(OrgId, Place)> {
        let stuck: Vec<_> = self.waiters_under_way().collect();
        let (_, _, oldest) = stuck
            .iter()
            .filter(|(_, _, wish)| self.finishers.is_empty() || self.is_of_the_finisher(wish))
            .min_by_key(|(_, place, _)| *place)?;

        let mut held_by_share = HashMap::new();
        for (_, _, wish) in &stuck {
            for ancestor in &wish.ancestors {
                held_by_share.entry(ancestor.share).or_insert(ancestor.held);
            }
            held_by_share.insert(wish.share, wish.held);
        }
        let held: usize = held_by_share.values().sum();
        if held + oldest.amount + self.size.headroom <= self.size.total {
            return None;
        }
        stuck
            .iter()
            .filter(|(_, _, wish)| !wish.is_in_line_with(oldest))
            .filter(|(_, _, wish)| wish.held > 0 || wish.root() != oldest.root())
            .max_by_key(|(org, place, _)| (self.held_by(org), *place))
            .map(|(org, place, _)| ((*org).clone(), *place))
    }

    /// But for those that have been refused.
    fn waiters_under_way(&self) -> impl Iterator<Item = (&OrgId, Place, &Wish)> {
        self.queues.iter().flat_map(|(org, queue)| {
            queue
                .iter()
                .take_while(|(place, _)| place.stage == Stage::UnderWay)
                .filter(|(_, waiter)| waiter.wake.is_some())
                .map(move |(place, waiter)| (org, *place, &waiter.wish))
        })
    }

    fn next_to_serve(&self) -> Option<(OrgId, Place, Fit)> {
        self.next_of_the_finisher()
            .or_else(|| self.next_by_fairness())
    }

    fn next_of_the_finisher(&self) -> Option<(OrgId, Place, Fit)> {
        self.finishers.last()?;
        self.queues.iter().find_map(|(org, queue)| {
            let (place, waiter) = queue
                .iter()
                .find(|(_, waiter)| self.is_of_the_finisher(&waiter.wish))?;
            match self.fit(self.held_by(org), &waiter.wish) {
                Fit::None(_) => None,
                fit => Some((org.clone(), *place, fit)),
            }
        })
    }

    fn next_by_fairness(&self) -> Option<(OrgId, Place, Fit)> {
        let mut firsts: Vec<_> = self
            .queues
            .iter()
            .filter_map(|(org, queue)| {
                queue
                    .first_key_value()
                    .map(|(place, waiter)| (org, place, &waiter.wish))
            })
            .collect();
        firsts.sort_by_key(|(org, place, wish)| (self.held_by(org) + wish.amount, place.arrival));

        let mut is_promised = false;
        for (org, place, wish) in firsts {
            let fit = match self.fit(self.held_by(org), wish) {
                Fit::None(shortage) => {
                    is_promised |= shortage == Shortage::Host;
                    continue;
                }
                // What comes free is saved up for the org that would hold less, but work under way has to end.
                Fit::Common if is_promised && !wish.is_under_way() => continue,
                fit => fit,
            };
            return Some((org.clone(), *place, fit));
        }
        None
    }

    fn fit(&self, held: usize, wish: &Wish) -> Fit {
        let size = self.size;
        let held_after = held + wish.amount;
        let used_after = self.used + wish.amount;
        let is_large = wish.amount > self.common_part();
        let has_turn_to_finish = if self.finishers.is_empty() {
            wish.is_under_way() || is_large
        } else {
            self.is_of_the_finisher(wish)
        };

        let is_small = held_after <= size.small_share && used_after <= size.total;
        let is_modest = held_after <= size.modest_share && used_after + held_after <= size.total;

        if held_after > size.per_org {
            Fit::None(Shortage::Org)
        } else if is_small || is_modest {
            Fit::Small
        } else if used_after <= self.common_part() {
            Fit::Common
        } else if has_turn_to_finish && used_after + size.headroom <= size.total {
            Fit::Finishing
        } else {
            Fit::None(Shortage::Host)
        }
    }

    /// A finisher shares the room with the children that it waits for, and with the parents that wait for it.
    fn is_of_the_finisher(&self, wish: &Wish) -> bool {
        self.finishers
            .last()
            .is_some_and(|finisher| finisher.is_in_line_with(wish))
    }

    fn common_part(&self) -> usize {
        self.size
            .total
            .saturating_sub(self.size.headroom + self.size.finishing_room)
    }

    fn held_by(&self, org: &OrgId) -> usize {
        self.held.get(org).copied().unwrap_or(0)
    }

    fn shortage(&self, org: &OrgId, wish: &Wish) -> Shortage {
        match self.fit(self.held_by(org), wish) {
            Fit::None(shortage) => shortage,
            _ => Shortage::Host,
        }
    }

    fn remove_waiter(&mut self, org: &OrgId, place: Place) -> Option<Waiter> {
        let queue = self.queues.get_mut(org)?;
        let waiter = queue.remove(&place);
        if queue.is_empty() {
            self.queues.remove(org);
        }
        waiter
    }
}
