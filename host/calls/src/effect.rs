//! What a call may have done outside the sandbox. Each deed is marked before it happens, and no error is ever read for it.

use parking_lot::Mutex;
use toolbay_model::{Called, Code, Effect, Result};

#[derive(Default)]
pub struct EffectMarks(Mutex<Marks>);

#[derive(Default)]
struct Marks {
    deeds: usize,
    is_concluded: bool,
}

impl EffectMarks {
    /// Fails once the call is over, so nothing that a guest left running can act behind its record.
    pub fn mark(&self) -> Result<()> {
        let mut marks = self.0.lock();
        if marks.is_concluded {
            return Err(Code::Cancelled.because("the call has ended"));
        }
        marks.deeds += 1;
        Ok(())
    }

    pub fn unmark(&self) {
        self.0.lock().deeds -= 1;
    }

    pub fn conclude(&self, result: &Result<Called>) -> Effect {
        let mut marks = self.0.lock();
        marks.is_concluded = true;
        match result {
            // By MCP's rules, a tool that asks for input has not done its work yet.
            Ok(called) if called.is_replay || called.needs_input() => Effect::None,
            Ok(_) => Effect::Completed,
            Err(_) if marks.deeds > 0 => Effect::Possible,
            Err(_) => Effect::None,
        }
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
    fn nothing_can_be_done_once_the_effect_is_known() {
        let marks = EffectMarks::default();
        assert_eq!(
            marks.conclude(&Err(Code::Timeout.because(""))),
            Effect::None
        );
        assert!(marks.mark().is_err());
    }
}
