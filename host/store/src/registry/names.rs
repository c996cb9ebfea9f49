//! What a change to an install does to the names that are activated. All of it runs inside that change's transaction.

use std::collections::BTreeMap;

use toolbay_model::{
    Install, InstallId, ItemKind, OrgId, Precedence, ProjectId, Rank, ToolName, take_winner,
};

use crate::database::{Audience, Statement, Transaction, sql};
use crate::value::Row;
use crate::{Refusal, Result};

/// A name that some project of that org has activated.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ActivatedName {
    org: OrgId,
    name: ToolName,
}

impl ActivatedName {
    fn switch_off(&self) -> Statement {
        sql!(
            "DELETE FROM activations WHERE org = $1 AND name = $2",
            self.org,
            self.name
        )
    }

    /// A pin is kept. It approves no other install's tool, and its review shows the admin what has happened.
    fn switch_off_unpinned(&self) -> Statement {
        sql!(
            "DELETE FROM activations WHERE org = $1 AND name = $2 AND pin IS NULL",
            self.org,
            self.name
        )
    }

    fn switch_off_if_vacated_by_other_than(&self, install: &InstallId) -> Statement {
        sql!(
            "DELETE FROM activations WHERE org = $1 AND name = $2 AND pin IS NULL AND vacated_by <> $3",
            self.org,
            self.name,
            install
        )
    }

    fn set_vacated_by(&self, install: Option<&InstallId>) -> Statement {
        sql!(
            "UPDATE activations SET vacated_by = $3 WHERE org = $1 AND name = $2",
            self.org,
            self.name,
            install
        )
    }
}

struct Contender {
    install: InstallId,
    rank: Rank,
    kind: ItemKind,
    precedence: Precedence,
}

/// The activated names that one install wins, each with the rank of the install that is next in line for it.
pub struct WonNames {
    install: InstallId,
    names: BTreeMap<ActivatedName, Option<Rank>>,
    kinds: BTreeMap<ActivatedName, ItemKind>,
}

impl WonNames {
    pub async fn read(transaction: &mut dyn Transaction, install: &InstallId) -> Result<Self> {
        let statement = sql!(
            "SELECT DISTINCT a.org, a.name, i.id, s.rank, i.audience, i.created_at, t.kind
             FROM tools own
             JOIN activations a ON a.name = own.name AND own.audience IN (a.org, '')
             JOIN tools t ON t.name = a.name AND t.audience IN (a.org, '')
             JOIN installs i ON i.id = t.install JOIN sources s ON s.name = i.source
             WHERE own.install = $1",
            install,
        );
        let mut contenders: BTreeMap<ActivatedName, Vec<Contender>> = BTreeMap::new();
        for mut row in transaction.query(statement).await? {
            let name = ActivatedName {
                org: row.take()?,
                name: row.take()?,
            };
            let install: InstallId = row.take()?;
            let rank = row.take()?;
            let is_shared = row.take::<String>()?.is_empty();
            let precedence = Precedence::new(rank, is_shared, row.take()?, install.clone());
            let kind = row.take()?;
            contenders.entry(name).or_default().push(Contender {
                install,
                rank,
                kind,
                precedence: precedence.of_kind(kind),
            });
        }

        let mut won = BTreeMap::new();
        let mut kinds = BTreeMap::new();
        for (name, mut contenders) in contenders {
            let winner = take_winner(&mut contenders, |contender| contender.precedence.clone());
            if let Some(winner) = winner.filter(|winner| winner.install == *install) {
                kinds.insert(name.clone(), winner.kind);
                won.insert(name, contenders.first().map(|next| next.rank));
            }
        }
        Ok(Self {
            install: install.clone(),
            names: won,
            kinds,
        })
    }

    /// The names here that `other` lacks.
    fn beyond<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a ActivatedName, &'a Option<Rank>)> {
        self.names
            .iter()
            .filter(|(name, _)| !other.names.contains_key(name))
    }

    /// An admin's write may take a name from a lower source, as that is what ranks are for, but not from an equal.
    pub fn check_takes_none_from_an_equal(&self, before: &Self, own_rank: Rank) -> Result<()> {
        match self
            .beyond(before)
            .find(|(_, next)| **next == Some(own_rank))
        {
            Some((ActivatedName { org, name }, _)) => Err(Refusal::TakesOver {
                org: org.clone(),
                name: name.clone(),
            }
            .into()),
            None => Ok(()),
        }
    }

    /// No admin has chosen what an upstream lists, so a name that it takes from another install is switched off.
    /// That holds too if the other install dropped the name some time before.
    pub fn after_refresh(&self, before: &Self) -> Vec<Statement> {
        let gained = self.beyond(before).map(|(name, next)| match next {
            Some(_) => name.switch_off_unpinned(),
            None => name.switch_off_if_vacated_by_other_than(&self.install),
        });
        gained.chain(self.after_write(before)).collect()
    }

    /// A name that the install has stopped offering is switched off if it would pass to another.
    pub fn after_write(&self, before: &Self) -> Vec<Statement> {
        let gained = self
            .beyond(before)
            .map(|(name, _)| name.set_vacated_by(None));
        let lost = before.beyond(self).map(|(name, next)| match next {
            Some(_) => name.switch_off_unpinned(),
            None => name.set_vacated_by(Some(&self.install)),
        });
        // Whoever switched a prompt on has not chosen a tool of that name.
        let of_another_kind = self.kinds.iter().filter(|(name, kind)| {
            before
                .kinds
                .get(name)
                .is_some_and(|earlier| earlier != *kind)
        });
        gained
            .chain(lost)
            .chain(of_another_kind.map(|(name, _)| name.switch_off_unpinned()))
            .collect()
    }

    pub fn switch_off(&self) -> Vec<Statement> {
        self.names.keys().map(ActivatedName::switch_off).collect()
    }
}

/// Switches off the names under the install's prefix that nothing offers.
pub fn switch_off_unoffered(install: &Install) -> Option<Statement> {
    Some(sql!(
        "DELETE FROM activations WHERE $1 IN (org, '') AND SUBSTR(name, 1, LENGTH($2)) = $2
         AND NOT EXISTS (SELECT 1 FROM tools t WHERE t.name = activations.name AND t.audience IN (activations.org, ''))",
        Audience::of(install),
        install.name_prefix()?,
    ))
}

/// Finds a name that another project has on, and that the install offers or could offer after a refresh.
pub fn used_by_another_project(install: &Install, project: &ProjectId) -> Statement {
    sql!(
        "SELECT 1 FROM activations a
         WHERE $1 IN (a.org, '') AND NOT (a.org = $2 AND a.project = $3)
         AND (EXISTS (SELECT 1 FROM tools t WHERE t.install = $4 AND t.name = a.name)
              OR SUBSTR(a.name, 1, LENGTH($5)) = $5)
         LIMIT 1",
        Audience::of(install),
        install.org,
        project,
        install.id,
        // No name starts with a space.
        install.name_prefix().unwrap_or_else(|| " ".to_owned()),
    )
}

pub fn refuse_if_found(rows: Vec<Row>) -> Result<()> {
    if rows.is_empty() {
        Ok(())
    } else {
        Err(Refusal::UsedByAnotherProject.into())
    }
}

/// An admin whose key is bound to `only_project` changes nothing that another project uses.
pub async fn check_only_project(
    transaction: &mut dyn Transaction,
    install: &Install,
    only_project: Option<&ProjectId>,
) -> Result<()> {
    match only_project {
        Some(project) => refuse_if_found(
            transaction
                .query(used_by_another_project(install, project))
                .await?,
        ),
        None => Ok(()),
    }
}
