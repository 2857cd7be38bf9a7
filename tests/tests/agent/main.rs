//! Models, tools and the tool loop, against the scripted model.

mod replies;
