"""The optional CSV that places accounts and users in departments, faculties and the like."""
