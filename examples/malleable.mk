.PHONY: demo-malleable

## An MPI solver that grows and shrinks among rigid jobs, on a private Slurm.
demo-malleable: $(VENV)/.installed-demo
	@scripts/install-test-packages --sandbox
	@examples/demo-malleable
