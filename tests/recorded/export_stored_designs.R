# Exports the designs of the sfd package, in the format that tuning/designs/stored.py describes.
#     Rscript export_stored_designs.R
types <- c("audze_eglais", "max_min_l1", "max_min_l2", "uniform")
index <- NULL
ranks <- list()
for (table in sfd::sfd_lib) for (type in types) {
  rows <- table[table$type == type, ]
  for (design in split(rows[-(1:2)], rows$num_points)) {
    stopifnot(design[[1]] == seq_len(nrow(design)))
    index <- c(index, match(type, types) - 1, dim(design))
    ranks[[length(ranks) + 1]] <- unlist(design[-1], use.names = FALSE) - 1
  }
}
ranks <- unlist(ranks)
output <- xzfile("../../tidytree/tuning/designs/stored_designs.xz", "wb", compression = -9)
writeBin(as.integer(c(length(index) / 3, index)), output, size = 2, endian = "little")
writeBin(as.raw(c(ranks %% 256, ranks %/% 256)), output)
close(output)
