"""Colours that stay apart for colour-blind readers: Okabe and Ito's first, then Paul Tol's."""

PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#117733", "#AA4499", "#44AA99"),
)
