//! How a type shows itself to filters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::predicate::{Predicate, Test};

/// A type that selectors can reach into. Implement it with [`selectable!`](crate::selectable!) or
/// [`selectable_as_text!`](crate::selectable_as_text!).
pub trait Selectable {
    fn shape() -> Shape;

    /// Whether the value at `path` passes `test`. Both were checked against [`Self::shape`].
    fn satisfies(&self, path: &[Step], test: &Test) -> bool;
}

/// The outermost layer of a type. Inner layers are functions, so that a type may contain itself.
#[derive(Debug)]
pub enum Shape {
    Text,
    Bool,
    Integer,
    Float,
    List(fn() -> Shape),
    Map(fn() -> Shape),
    Record(Vec<Field>),
}

#[derive(Debug)]
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: fn() -> Shape,
}

impl Field {
    /// The accessor is never called: it names the field's type.
    pub fn new<Record, T: Selectable + ?Sized>(
        name: &'static str,
        _accessor: impl Fn(&Record) -> &T,
    ) -> Self {
        Self { name, shape: T::shape }
    }
}

/// One part of a checked selector. Lists take no step: a selector passes through them.
#[derive(Clone, Debug)]
pub enum Step {
    /// A position in [`Shape::Record`].
    Field(usize),
    Key(String),
}

/// Makes a struct [`Selectable`], from pairs of a selector's name and a field path.
#[macro_export]
macro_rules! selectable {
    ($record:ty { $($name:literal => $($field:ident).+),* $(,)? }) => {
        impl $crate::Selectable for $record {
            fn shape() -> $crate::Shape {
                $crate::Shape::Record(vec![$($crate::Field::new($name, |record: &Self| &record$(.$field)+)),*])
            }

            fn satisfies(&self, path: &[$crate::Step], test: &$crate::Test) -> bool {
                let [$crate::Step::Field(wanted), rest @ ..] = path else { return false };
                let mut positions = 0_usize..;
                $(if positions.next() == Some(*wanted) {
                    return $crate::Selectable::satisfies(&self$(.$field)+, rest, test);
                })*
                false
            }
        }
    };
}

/// Makes a type with `fn as_str(&self) -> &str` [`Selectable`] as that text.
#[macro_export]
macro_rules! selectable_as_text {
    ($($text:ty),+ $(,)?) => {$(
        impl $crate::Selectable for $text {
            fn shape() -> $crate::Shape {
                $crate::Shape::Text
            }

            fn satisfies(&self, _: &[$crate::Step], test: &$crate::Test) -> bool {
                test.on_text(self.as_str())
            }
        }
    )+};
}

macro_rules! scalars {
    ($($scalar:ty),+ => $shape:ident, |$value:ident, $test:ident| $outcome:expr) => {$(
        impl Selectable for $scalar {
            fn shape() -> Shape {
                Shape::$shape
            }

            fn satisfies(&self, _: &[Step], $test: &Test) -> bool {
                let $value = self;
                $outcome
            }
        }
    )+};
}

scalars!(str, String => Text, |value, test| test.on_text(value));
scalars!(bool => Bool, |value, test| test.on_bool(*value));
scalars!(u8, u16, u32, u64, i32, i64 => Integer, |value, test| test.on_integer((*value).into()));
scalars!(f64 => Float, |value, test| test.on_float(*value));
// Go counts durations in nanoseconds.
scalars!(Duration => Integer, |value, test| test.on_integer(value.as_nanos().cast_signed()));

macro_rules! pointers {
    ($($pointer:ty),+) => {$(
        impl<T: Selectable + ?Sized> Selectable for $pointer {
            fn shape() -> Shape {
                T::shape()
            }

            fn satisfies(&self, path: &[Step], test: &Test) -> bool {
                T::satisfies(self, path, test)
            }
        }
    )+};
}

pointers!(&T, Box<T>, Arc<T>);

impl<T: Selectable> Selectable for Option<T> {
    fn shape() -> Shape {
        T::shape()
    }

    fn satisfies(&self, path: &[Step], test: &Test) -> bool {
        self.as_ref().map_or_else(|| test.on_absent(), |value| value.satisfies(path, test))
    }
}

impl<T: Selectable> Selectable for [T] {
    fn shape() -> Shape {
        Shape::List(T::shape)
    }

    fn satisfies(&self, path: &[Step], test: &Test) -> bool {
        let any = |test| self.iter().any(|element| element.satisfies(path, test));
        match (path, &test.predicate) {
            ([], Predicate::Element(equals)) => test.decide(any(equals)),
            ([], _) => test.decide(self.is_empty()),
            _ => any(test),
        }
    }
}

impl<T: Selectable> Selectable for Vec<T> {
    fn shape() -> Shape {
        <[T]>::shape()
    }

    fn satisfies(&self, path: &[Step], test: &Test) -> bool {
        self.as_slice().satisfies(path, test)
    }
}

impl<T: Selectable> Selectable for BTreeMap<String, T> {
    fn shape() -> Shape {
        Shape::Map(T::shape)
    }

    fn satisfies(&self, path: &[Step], test: &Test) -> bool {
        match (path, &test.predicate) {
            ([Step::Key(key), rest @ ..], _) => self.get(key).satisfies(rest, test),
            (_, Predicate::Key(key)) => test.decide(self.contains_key(key)),
            _ => test.decide(self.is_empty()),
        }
    }
}
