/// What the setter of an `Option<String>` takes. With only one `Option` among them, `None` infers.
#[diagnostic::on_unimplemented(
    message = "an `Option<String>` cannot be set from `{Self}`",
    note = "give a `String`, a `&str`, or an `Option<String>`"
)]
pub trait OptionalText {
    fn into_option(self) -> Option<String>;
}

impl OptionalText for Option<String> {
    fn into_option(self) -> Self {
        self
    }
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl OptionalText for $text {
            fn into_option(self) -> Option<String> {
                Some(self.into())
            }
        }
    )*};
}

texts!(String, &str, &String);
