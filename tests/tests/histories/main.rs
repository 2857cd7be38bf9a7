//! Long histories: what they come to whatever befalls them, and what they cost as they grow.

mod desk;
mod differential;
mod growth;
mod outages;
mod script;
