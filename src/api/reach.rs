//! Which hosts a request concerns.

use crate::model::action::Target;

pub struct Reach<'a> {
    pub named: Named<'a>,
    /// It can be for an agent that has ended.
    pub takes_ended: bool,
    /// It stops, interrupts, types raw or removes.
    pub is_drastic: bool,
}

/// Where a request names what it is for.
pub enum Named<'a> {
    /// It is for the machine that is asked.
    Nothing,
    /// Every host answers it.
    Everything,
    One(&'a mut Target),
    /// With `takes_lists`, a target may be several, with commas between them.
    Many {
        targets: &'a mut Vec<Target>,
        takes_lists: bool,
    },
    /// The id of a request, a proposal or a message, or a name.
    Word(&'a mut String),
}

impl<'a> Reach<'a> {
    pub const HERE: Self = Self::of(Named::Nothing);
    /// `Fleet` puts the answer together in a way of its own.
    pub const GATHERED: Self = Self::HERE;
    pub const EVERYWHERE: Self = Self::of(Named::Everything);

    const fn of(named: Named<'a>) -> Self {
        Self { named, takes_ended: false, is_drastic: false }
    }

    pub fn one(target: &'a mut Target) -> Self {
        Self::of(Named::One(target))
    }

    /// Without targets, it stays here.
    pub fn each(targets: Option<&'a mut Vec<Target>>) -> Self {
        targets.map_or(Self::HERE, |targets| Self::of(Named::Many { targets, takes_lists: false }))
    }

    pub fn listed(targets: &'a mut Vec<Target>) -> Self {
        Self::of(Named::Many { targets, takes_lists: true })
    }

    /// Without a word, every host answers.
    pub fn word(word: Option<&'a mut String>) -> Self {
        word.map_or(Self::EVERYWHERE, |word| Self::of(Named::Word(word)))
    }

    pub fn or_ended(self) -> Self {
        Self { takes_ended: true, ..self }
    }

    pub fn drastic(self) -> Self {
        self.drastic_if(true)
    }

    pub fn drastic_if(self, is_drastic: bool) -> Self {
        Self { is_drastic, ..self }
    }
}
