# Rscript peers.R PEER DATA.csv RESULT.json [MODEL or DRAWS]: fit with one R package, and time the fit alone.
args <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(args[2], header = FALSE))
items <- ncol(data)

fit_lavaan <- function() {
  model <- paste("speed =~", paste0("1*", colnames(data), collapse = " + "))
  missing <- if (anyNA(data)) "ml" else "listwise"
  fit <- lavaan::cfa(model, as.data.frame(log(data)), meanstructure = TRUE, missing = missing)
  found <- lavaan::lavInspect(fit, "est")
  list(alpha = 1 / sqrt(diag(found$theta)), beta = c(found$nu))
}

fit_mirt <- function() {
  type <- c(rasch = "Rasch", `2pl` = "2PL", `3pl` = "3PL", graded = "graded", partial = "gpcm")
  found <- mirt::coef(mirt::mirt(data, 1, type[[args[4]]], verbose = FALSE), simplify = TRUE)
  own <- found$items
  list(
    slope = own[, "a1"],
    steps = own[, grep("^d([1-9][0-9]*)?$", colnames(own)), drop = FALSE],
    guessing = if (args[4] == "3pl") own[, "g"] else 0,
    sd = sqrt(c(found$cov))
  )
}

fit_tam <- function() {
  fit <- switch(args[4],
    rasch = TAM::tam.mml(data, verbose = FALSE),
    `2pl` = TAM::tam.mml.2pl(data, verbose = FALSE),
    partial = TAM::tam.mml.2pl(data, irtmodel = "GPCM", verbose = FALSE),
    `3pl` = TAM::tam.mml.3pl(data, est.guess = seq_len(items), guess = rep(0.2, items), verbose = FALSE, est.variance = FALSE)
  )
  list(
    slope = fit$B[, 2, 1],
    steps = fit$AXsi[, -1, drop = FALSE],
    guessing = if (args[4] == "3pl") fit$guess else 0,
    sd = sqrt(c(fit$variance))
  )
}

# The first columns are the responses, and the rest covariates.
fit_tam_plausible <- function() {
  own <- seq_len(as.integer(args[4]))
  fit <- TAM::tam.mml(data[, own], Y = data[, -own], verbose = FALSE)
  draws <- TAM::tam.pv(fit, nplausible = as.integer(args[5]), verbose = FALSE)$pv[, -1]
  list(coefficients = fit$beta[-1, 1], sd = sd(as.matrix(draws)))
}

# The first half of the items are on one trait, and the rest on another.
fit_tam_two_traits <- function() {
  fit <- TAM::tam.mml.2pl(data, Q = diag(2)[rep(1:2, each = items / 2), ], verbose = FALSE)
  list(correlation = cov2cor(fit$variance)[1, 2])
}

# Appendix A. JAGS gives the Wishart prior to the precision, so its R is the inverse-Wishart's scale.
appendix_a <- "model {
  for (s in 1:persons) {
    tau[s] ~ dnorm(0, precision)
    for (i in 1:items) { y[s, i] ~ dnorm(item[i, 2] - tau[s], item[i, 1]^2) }
  }
  for (i in 1:items) { item[i, 1:2] ~ dmnorm(centre, omega) }
  centre[1:2] ~ dmnorm(prior_mean, omega)
  omega[1:2, 1:2] ~ dwish(prior_scale, 2)
  precision ~ dgamma(2, 2)
  alpha <- item[, 1]
  beta <- item[, 2]
  speed_sd <- 1 / sqrt(precision)
}"

fit_jags <- function() {
  y <- log(data)
  draws <- as.integer(args[4])
  known <- list(y = y, persons = nrow(y), items = items, prior_mean = c(1, 3), prior_scale = diag(0.2, 2))
  start <- cbind(1 / apply(y - rowMeans(y, na.rm = TRUE), 2, sd, na.rm = TRUE), colMeans(y, na.rm = TRUE))
  starts <- lapply(1:2, function(seed) list(item = start, .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed))
  model <- rjags::jags.model(textConnection(appendix_a), known, starts, 2, draws %/% 2, quiet = TRUE)
  sapply(c("alpha", "beta", "speed_sd"), simplify = FALSE, local({
    chains <- rjags::jags.samples(model, c("alpha", "beta", "speed_sd"), draws, progress.bar = "none")
    function(name) {
      own <- coda::as.mcmc.list(chains[[name]])
      pooled <- as.matrix(own)
      list(mean = colMeans(pooled), sd = apply(pooled, 2, sd), ess = coda::effectiveSize(own))
    }
  }))
}

package <- c(lavaan = "lavaan", mirt = "mirt", tam = "TAM", tam_plausible = "TAM", tam_two_traits = "TAM", jags = "rjags")[[args[1]]]
invisible(suppressMessages(loadNamespace(package)))
seconds <- system.time(result <- get(paste0("fit_", args[1]))())[["elapsed"]]
jsonlite::write_json(c(result, seconds = seconds), args[3], auto_unbox = TRUE, digits = NA)
