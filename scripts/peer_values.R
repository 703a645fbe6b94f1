# Rscript peer_values.R SAMPLE.csv CASE: print a peer's values as JSON. peer_values.py calls this.
SCORED <- 40 # persons whose abilities are kept

source_of <- function(package) {
  about <- packageDescription(package)
  paste(c(paste("R", package, about$Version), about$Note), collapse = ". ")
}

# Anchors are the first items. With them, the trait's mean and variance are estimated.
with_anchors <- function(table, anchors) {
  for (name in names(anchors)) {
    rows <- which(table$name == name)[seq_along(anchors[[name]])]
    table$value[rows] <- anchors[[name]]
    table$est[rows] <- FALSE
  }
  table$est[table$class == "GroupPars"] <- TRUE
  table
}

abilities <- function(fit, sample, method) {
  found <- mirt::fscores(
    fit, method = method, response.pattern = head(sample, SCORED), quadpts = 201,
    theta_lim = c(-10, 10)
  )
  list(theta = found[, "F1"], se = found[, "SE_F1"])
}

# The prior on the logit of guessing is fastrt's.
with_prior <- function(table) {
  rows <- table$name == "g" & table$est
  table$prior.type[rows] <- "norm"
  table$prior_1[rows] <- -1.4
  table$prior_2[rows] <- 0.5
  table
}

# Parameters keep mirt's names, whatever the item type.
peer_mirt <- function(sample, case) {
  table <- with_prior(mirt::mirt(sample, 1, case$itemtype, pars = "values"))
  if (!is.null(case$anchors)) table <- with_anchors(table, case$anchors)
  fit <- mirt::mirt(
    sample, 1, case$itemtype, pars = table, survey.weights = case$counts, SE = TRUE,
    SE.type = "Oakes", quadpts = 201, TOL = 1e-9, verbose = FALSE,
    technical = list(theta_lim = c(-10, 10), NCYCLES = 20000)
  )
  stopifnot(mirt::extract.mirt(fit, "converged"))
  found <- mirt::coef(fit, printSE = TRUE)
  table_of <- function(...) as.list(as.data.frame(mirt::coef(fit, simplify = TRUE, ...)$items))
  errors <- lapply(found[colnames(sample)], \(item) as.list(na.omit(item["SE", ])))
  list(
    source = source_of("mirt"), loglik = mirt::extract.mirt(fit, "logLik"),
    items = table_of(), irt_items = table_of(IRTpars = TRUE), errors = unname(errors),
    trait = as.list(found$GroupPars["par", ]),
    abilities = sapply(c("EAP", "MAP", "WLE"), \(method) abilities(fit, sample, method), simplify = FALSE)
  )
}

peer_lavaan <- function(sample, case) {
  model <- paste("speed =~", paste0("1*", colnames(sample), collapse = " + "))
  fit <- lavaan::cfa(
    model, as.data.frame(log(sample)), meanstructure = TRUE, missing = "ml", information = "expected"
  )
  found <- lavaan::lavInspect(fit, "est")
  errors <- lavaan::lavInspect(fit, "se")
  list(
    source = source_of("lavaan"), loglik = lavaan::fitMeasures(fit, "logl")[[1]],
    intercept = c(found$nu), variance = unname(diag(found$theta)), speed_variance = c(found$psi),
    intercept_se = c(errors$nu), variance_se = unname(diag(errors$theta))
  )
}

peer_aberrance_times <- function(sample, case) {
  psi <- cbind(alpha = case$alpha, beta = case$beta)
  y <- log(sample)
  change <- aberrance::detect_cp("L_T_MAX2", c(1, ncol(y) - 1), psi, y = y)
  list(
    source = source_of("aberrance"),
    time_fit = c(aberrance::detect_pm("L_T", psi, y = y)$stat),
    preknowledge = c(aberrance::detect_pk("W_T", case$compromised, psi, y = y)$stat),
    change = c(change$stat), change_point = c(change$cp)
  )
}

# lz* at mirt's WLE, since aberrance's own estimate is ML.
peer_aberrance_responses <- function(sample, case) {
  items <- data.frame(a1 = case$slope, d = case$intercept, row.names = colnames(sample))
  table <- with_anchors(mirt::mirt(sample, 1, "2PL", pars = "values"), items)
  table$est <- FALSE
  fit <- mirt::mirt(sample, 1, "2PL", pars = table, TOL = NaN, verbose = FALSE)
  theta <- abilities(fit, sample, "WLE")$theta
  psi <- cbind(a = case$slope, b = -case$intercept / case$slope, c = 0)
  found <- aberrance::detect_pm("L_S_TS", psi, cbind(theta = theta), x = sample)
  list(source = source_of("aberrance"), theta = theta, lz_star = c(found$stat))
}

args <- commandArgs(trailingOnly = TRUE)
case <- jsonlite::fromJSON(args[2])
sample <- as.matrix(read.csv(args[1], header = FALSE, na.strings = "nan"))
values <- get(paste0("peer_", case$peer))(sample, case)
cat(jsonlite::toJSON(values, auto_unbox = TRUE, digits = 8, na = "null"))
