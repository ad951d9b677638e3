"""`harlab inspect`: what data or a model holds, and what will hurt training."""
