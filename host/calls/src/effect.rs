//! What a call may have done outside the sandbox. Each deed is marked before it happens, and no error's code is read for it.

use std::sync::Arc;

use parking_lot::Mutex;
use toolbay_model::{Called, Code, Effect, Result};

#[derive(Default)]
pub struct EffectMarks {
    marks: Mutex<Marks>,
    /// A nested call is one deed of its parent's, from its own first deed on.
    parent: Option<Arc<Self>>,
}

#[derive(Default)]
struct Marks {
    deeds: usize,
    is_concluded: bool,
}

impl EffectMarks {
    pub fn below(parent: Option<Arc<Self>>) -> Self {
        Self {
            marks: Mutex::default(),
            parent,
        }
    }

    /// Fails once the call is over, so nothing that a guest left running can act behind its record.
    pub fn mark(&self) -> Result<()> {
        let mut marks = self.marks.lock();
        if marks.is_concluded {
            return Err(Code::Cancelled.because("the call has ended"));
        }
        if let (Some(parent), 0) = (&self.parent, marks.deeds) {
            parent.mark()?;
        }
        marks.deeds += 1;
        Ok(())
    }

    pub fn unmark(&self) {
        let mut marks = self.marks.lock();
        if marks.is_concluded {
            return;
        }
        marks.deeds -= 1;
        if let (Some(parent), 0) = (&self.parent, marks.deeds) {
            parent.unmark();
        }
    }

    pub fn conclude(&self, result: &Result<Called>) -> Effect {
        let mut marks = self.marks.lock();
        marks.is_concluded = true;
        let has_deeds = marks.deeds > 0;
        let effect = match result {
            // By MCP's rules, a tool that asks for input has not done its work yet.
            Ok(called) if called.is_replay || called.needs_input() => Effect::None,
            Ok(_) => Effect::Completed,
            Err(error) if error.extra.asks_for_pages => Effect::None,
            Err(_) if has_deeds => Effect::Possible,
            Err(_) => Effect::None,
        };
        match (&self.parent, effect) {
            (Some(parent), Effect::None) if has_deeds => parent.unmark(),
            // A parent that has ended meanwhile never gets this result.
            (Some(parent), Effect::Completed) if !has_deeds => drop(parent.mark()),
            _ => {}
        }
        effect
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deed_that_is_taken_back_does_not_hide_another() {
        let marks = EffectMarks::default();
        marks.mark().unwrap();
        marks.mark().unwrap();
        marks.unmark();
        assert_eq!(
            marks.conclude(&Err(Code::NeedsCredential.because(""))),
            Effect::Possible
        );
    }

    #[test]
    fn a_child_cannot_act_once_its_parent_has_ended_without_effect() {
        let parent = Arc::new(EffectMarks::default());
        let child = EffectMarks::below(Some(Arc::clone(&parent)));
        assert_eq!(
            parent.conclude(&Err(Code::Cancelled.because(""))),
            Effect::None
        );
        assert!(child.mark().is_err());
    }

    #[test]
    fn nothing_can_be_done_once_the_effect_is_known() {
        let marks = EffectMarks::default();
        assert_eq!(
            marks.conclude(&Err(Code::Timeout.because(""))),
            Effect::None
        );
        assert!(marks.mark().is_err());
    }
}
