//! What the kinds of nodes mean.

/// A child: the name of a field, [`FIRST`] or [`LAST`].
pub(super) type Field = &'static str;
/// The first named child.
pub(super) const FIRST: Field = "<";
/// The last named child.
pub(super) const LAST: Field = ">";

/// What a kind of node means. A field leads to its name, and a second one to its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A function. Without a body, it is all signature.
    Function(Field),
    /// A function whose `name` and `body` are optional: a closure, a macro or an initializer.
    Closure,
    Type(Field),
    /// A type if it has a body, and otherwise a mention of one, as with C's `struct`.
    Record,
    /// A function if it holds one, and otherwise a value unless it is local or an instance's.
    Variable(Field, Field),
    /// A value unless it is local.
    Constant(Field),
    /// A function if it holds one, and otherwise nothing.
    Property(Field, Field),
    /// Declares a `name` that counts neither as a definition nor as a use.
    Member,
    /// The first definition inside it starts where it does.
    Wrapper,
    /// Part of the definition that follows it.
    Attribute,
    /// The variables in it are a type's.
    Members,
    /// The variables in it are local.
    Block,
    /// A use of its name, however that is spelled.
    Call(Field),
    /// The unparsed arguments of a macro.
    Tokens,
    /// Leads to a name that belongs to something else, as `a.b` does.
    Path(Field),
    /// Stands for one of its children, as parentheses do.
    Inner(Field),
    /// A C declarator that makes its name a variable.
    Pointer(Field),
    /// A C declarator that makes its name a function.
    Signature,
    /// Several names, assigned at once.
    Pattern,
    /// A use if it is called or capitalised.
    Name,
    /// Always a use.
    TypeName,
    /// Can name a definition, but is never a use.
    Label,
    /// Has neither definitions nor uses.
    Skipped,
    Other,
}
