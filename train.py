"""Train agents, and score them against the best possible schedule. `python train.py --help` lists the options."""

from incentive_env.agents.runs.cli import main

if __name__ == "__main__":
    main()
