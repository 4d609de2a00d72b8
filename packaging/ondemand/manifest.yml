name: When will it start?
description: When your jobs will start and finish, why they wait, and what would help.
category: Jobs
icon: fa://clock
